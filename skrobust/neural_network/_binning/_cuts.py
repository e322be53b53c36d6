"""Cut-points from the statistics of a sample, for all columns at once.

Cuts have shape (n_columns, n_bins - 1), and a cell's bin is the number of cuts below it. They may
repeat or be infinite, where ties leave bins empty: the other bins then keep their numbers.
"""

import numpy as np

from skrobust._learning import cuts_at, extremes

STRATEGIES = ("equal_frequency", "equal_width", "pooled")
MAX_BINS = 256


def even_shares(n_bins: int) -> np.ndarray:
    return np.arange(1, n_bins) / n_bins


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
