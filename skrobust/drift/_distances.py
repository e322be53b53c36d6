"""How far each column of a batch is from the reference data."""

import numpy as np
import pandas as pd

from skrobust._learning import cuts_at
from skrobust._table import Schema, Table, TableLike

_DECILES = np.arange(1, 10) / 10


def column_drift(reference: TableLike, X: TableLike) -> pd.DataFrame:
    """Measure how far each column of `X` has moved from the reference data.

    Parameters
    ----------
    reference : array or DataFrame of shape (n_reference, n_features)
        The earlier rows, usually the training data.
    X : array or DataFrame of shape (n_samples, n_features)
        The later rows.

    Returns
    -------
    DataFrame with one row per column, in the table's order
        - ``feature``: its name.
        - ``ks``: the Kolmogorov-Smirnov distance, the widest gap between the two cumulative
          distributions, from 0 to 1. It leaves out missing cells, and is NaN for categories.
        - ``psi``: the population stability index, over the reference's deciles or the categories,
          with missing cells as one more bin. By convention, 0.1 is a moderate change and 0.25 a
          large one. Chance alone gives about ``10 / n_samples``.
        - ``missing_before``, ``missing_after``: the shares of missing cells.

    Examples
    --------
    >>> import numpy as np
    >>> from skrobust.drift import column_drift
    >>> before = np.c_[np.arange(100), np.arange(100)]
    >>> column_drift(before, before + [0, 30])[["feature", "ks", "psi"]].round(2)
      feature   ks   psi
    0      x0  0.0  0.00
    1      x1  0.3  1.27
    """
    before = Table.of(reference)
    return distances(before.schema, before.values, Table.of(X, before.schema).values)


def distances(schema: Schema, before: np.ndarray, after: np.ndarray) -> pd.DataFrame:
    """Return the table of `column_drift` for encoded rows."""
    rows = []
    for index, (old, new) in enumerate(zip(before.T, after.T, strict=True)):
        if schema.categories[index] is None:
            ks, cuts = _kolmogorov_smirnov(old, new), cuts_at(old[:, None], _DECILES)[0]
        else:
            ks, cuts = np.nan, np.unique(np.r_[old, new])
        gaps = np.isnan(old).mean(), np.isnan(new).mean()
        rows.append((schema.name(index), ks, _population_stability(old, new, cuts), *gaps))
    return pd.DataFrame(rows, columns=["feature", "ks", "psi", "missing_before", "missing_after"])


def _kolmogorov_smirnov(old: np.ndarray, new: np.ndarray) -> float:
    old, new = (np.sort(cells[~np.isnan(cells)]) for cells in (old, new))
    if not len(old) or not len(new):
        return np.nan
    points = np.r_[old, new]
    shares = [np.searchsorted(cells, points, "right") / len(cells) for cells in (old, new)]
    return np.abs(shares[0] - shares[1]).max()


def _population_stability(old: np.ndarray, new: np.ndarray, cuts: np.ndarray) -> float:
    """Return the sum over bins of ``(p - q) * log(p / q)``, for the two tables' shares p and q."""
    gap_bin = len(cuts) + 1
    bins = (
        np.where(np.isnan(cells), gap_bin, np.searchsorted(cuts, cells)) for cells in (old, new)
    )
    shares = np.array([np.bincount(found, minlength=gap_bin + 1) / len(found) for found in bins])
    # An empty bin would make the index infinite, so it counts as half a row of the larger table.
    p, q = np.maximum(shares, 0.5 / max(len(old), len(new)))
    return ((p - q) * np.log(p / q)).sum()
