"""Weighted quantiles of all columns at once. Missing cells are left out."""

import numpy as np


def extremes(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's least and greatest cell; zeros if all are missing."""
    return np.nan_to_num(np.fmin.reduce(cells)), np.nan_to_num(np.fmax.reduce(cells))


def quantiles(cells: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return weighted quantiles of shape (n_columns, n_levels); zeros if all cells are missing."""
    found = np.zeros((cells.shape[1], len(levels)))
    for index, column in enumerate(cells.T):
        present = ~np.isnan(column)
        if present.any():
            masses = _unless_equal(weights[present])
            found[index] = np.quantile(
                column[present], levels, weights=masses, method="inverted_cdf"
            )
    return found


def shares_below(cells: np.ndarray, weights: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return the share of each column's weight at or below each cut, leaving out missing cells."""
    shares = np.zeros(cuts.shape)
    for index, column in enumerate(cells.T):
        bins = np.searchsorted(cuts[index], column)
        mass = np.bincount(bins, weights * ~np.isnan(column), cuts.shape[1] + 1).cumsum()
        shares[index] = mass[:-1] / (mass[-1] or 1)
    return shares


def cuts_at(cells: np.ndarray, shares: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Cut each column in the gap between values that comes nearest to each share of its weight.

    Tied values are never split, so a column with two values or more keeps at least two bins.
    The result has shape (n_columns, n_shares). A share of 0 or 1 gives an infinite cut.
    """
    weights = None if weights is None else _unless_equal(weights)
    ordered = np.array(cells.T, order="C")
    present = ~np.isnan(ordered)
    ordered[~present] = np.inf
    count = present.sum(axis=1, keepdims=True)
    rows = np.arange(len(ordered))[:, None]
    if weights is None:
        ordered.sort(axis=1)
        wanted = shares * count
        position = wanted.astype(np.intp)
    else:
        order = ordered.argsort(axis=1)
        ordered = ordered[rows, order]
        mass = np.pad(weights[order].cumsum(axis=1), [(0, 0), (1, 0)])
        wanted = shares * mass[rows, count]
        position = _count(mass, wanted, np.less_equal) - 1
    # The pivot is the value at the share. Its ties all go to the side on which most of them lie.
    last = np.maximum(count - 1, 0)
    pivot = ordered[rows, np.minimum(position, last)]
    first, after = _count(ordered, pivot, np.less), _count(ordered, pivot, np.less_equal)
    doubled_rank = first + after if weights is None else mass[rows, first] + mass[rows, after]
    n_left = np.where(doubled_rank < 2 * wanted, after, first)
    below, above = ordered[rows, np.maximum(n_left - 1, 0)], ordered[rows, np.minimum(n_left, last)]
    cuts = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    cuts = np.where(n_left >= count, below, cuts)
    return np.where(shares <= 0, -np.inf, np.where(shares >= 1, np.inf, cuts))


def _unless_equal(weights: np.ndarray) -> np.ndarray | None:
    """Sorting without weights is several times faster."""
    return weights if np.ptp(weights) else None


def _count(ordered: np.ndarray, values: np.ndarray, is_before: np.ufunc) -> np.ndarray:
    """Bisect every row of `ordered` at once, since NumPy's searchsorted takes only one."""
    length, rows = ordered.shape[1], np.arange(len(ordered))[:, None]
    counts = np.zeros((len(ordered), values.shape[-1]), dtype=np.intp)
    for power in reversed(range(length.bit_length())):
        tried = np.minimum(counts + (1 << power), length)
        counts = np.where(is_before(ordered[rows, tried - 1], values), tried, counts)
    return counts
