"""Cut-points from the statistics of a sample, for all columns at once.

Cuts have shape (n_columns, n_bins - 1), and a cell's bin is the number of cuts below it. They may
repeat or be infinite, where ties leave bins empty: the other bins then keep their numbers.
"""

import numpy as np
import torch

STRATEGIES = ("equal_frequency", "equal_width", "pooled")
MAX_BINS = 256


def even_shares(n_bins: int) -> np.ndarray:
    return np.arange(1, n_bins) / n_bins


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
        position = _search(mass, wanted, "right") - 1
    last = np.maximum(count - 1, 0)
    pivot = ordered[rows, np.minimum(position, last)]
    first, after = _search(ordered, pivot, "left"), _search(ordered, pivot, "right")
    doubled_rank = first + after if weights is None else mass[rows, first] + mass[rows, after]
    n_left = np.where(doubled_rank < 2 * wanted, after, first)
    below, above = ordered[rows, np.maximum(n_left - 1, 0)], ordered[rows, np.minimum(n_left, last)]
    cuts = np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))
    cuts = np.where(n_left >= count, below, cuts)
    return np.where(shares <= 0, -np.inf, np.where(shares >= 1, np.inf, cuts))


def _unless_equal(weights: np.ndarray) -> np.ndarray | None:
    """Sorting without weights is several times faster."""
    return weights if np.ptp(weights) else None


def _search(ordered: np.ndarray, values: np.ndarray, side: str) -> np.ndarray:
    """NumPy's searchsorted takes one row at a time."""
    haystack, needles = (torch.from_numpy(np.ascontiguousarray(a)) for a in (ordered, values))
    return torch.searchsorted(haystack, needles, side=side).numpy()


def strategy_cuts(
    cells: np.ndarray, strategy: str, shares: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the cuts of a strategy. Only equal frequency reads more of `shares` than its shape."""
    if strategy == "equal_frequency":
        return cuts_at(cells, shares, weights)
    even = even_shares(shares.shape[-1] + 1)
    if strategy == "equal_width":
        low, high = extremes(cells)
        return low[:, None] + (high - low)[:, None] * even
    pooled_weights = None if weights is None else weights.repeat(cells.shape[1])
    return cuts_at(cells.reshape(-1, 1), even, pooled_weights).repeat(cells.shape[1], axis=0)


def training_cuts(cells: np.ndarray, weights: np.ndarray, strategy: str, n_bins: int) -> np.ndarray:
    """Return a strategy's cuts, but none that would open a bin past the ends of the data."""
    if not cells.size:
        return np.empty((0, n_bins - 1))
    cuts = strategy_cuts(cells, strategy, even_shares(n_bins), weights)
    low, high = extremes(cells)
    return np.where(cuts < low[:, None], -np.inf, np.where(cuts >= high[:, None], np.inf, cuts))
