"""The exact float64 at which a monotone function crosses a threshold."""

from collections.abc import Callable

import numpy as np

_PROBES_PER_CALL = 2048  # about as costly as the overhead of calling a Pipeline


def last_before_crossing(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    thresholds: np.ndarray,
    ends: np.ndarray,
    end_values: np.ndarray,
) -> np.ndarray:
    """Solve many problems at once: find the last x at which ``f(x) <= threshold`` is as at first.

    `ends` and `end_values` have shape (2, n_problems), and the test differs between the two ends.
    ``function(problems, x)`` evaluates the given problems' functions.
    """
    low, high = _rank(ends[0]), _rank(ends[1])
    starts_below = end_values[0] <= thresholds

    def narrow(problems: np.ndarray, ranks: np.ndarray) -> None:
        ranks = np.clip(ranks, low[problems], high[problems])
        values = function(np.tile(problems, len(ranks)), _unrank(ranks.ravel()))
        same = (values.reshape(ranks.shape) <= thresholds[problems]) == starts_below[problems]
        high[problems] = np.where(same, high[problems], ranks).min(axis=0)
        low[problems] = np.where(same & (ranks < high[problems]), ranks, low[problems]).max(axis=0)

    # Most maps are affine, and then interpolation is right to a few units in the last place.
    with np.errstate(all="ignore"):
        share = (thresholds - end_values[0]) / (end_values[1] - end_values[0])
        guess = np.nan_to_num(ends[0] + share * (ends[1] - ends[0]))
    error = 2 * np.spacing(np.abs(ends).max(axis=0))
    if len(thresholds):
        narrow(np.arange(len(thresholds)), _rank(np.array([guess - error, guess + error])))
    while len(problems := np.flatnonzero(low + 1 < high)):
        n_probes = int(np.clip(_PROBES_PER_CALL // len(problems), 1, 255))
        stride = np.maximum(high[problems] // (n_probes + 1) - low[problems] // (n_probes + 1), 1)
        narrow(problems, low[problems] + stride * np.arange(1, n_probes + 1)[:, None])
    return _unrank(low)


def _rank(x: np.ndarray) -> np.ndarray:
    """Number the floats in order, so that neighbours differ by one."""
    return np.abs(x).view(np.int64) * np.where(x < 0, -1, 1)


def _unrank(ranks: np.ndarray) -> np.ndarray:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
