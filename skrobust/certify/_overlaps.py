"""The kernel that finds rows of different classes whose regions meet."""

import numpy as np

from skrobust._support import kernel

_N_SCREENED_COLUMNS = 12


@kernel
def find_overlaps(
    lower: np.ndarray,
    upper: np.ndarray,
    own: np.ndarray,
    takes_options: np.ndarray,
    rivals_from: np.ndarray,
    rows: np.ndarray,
    limit: int,
) -> tuple[np.ndarray, np.ndarray]:
    """List for each of `rows` up to `limit` rows, from its `rivals_from` on, that it can meet.

    The most telling columns come first. `own` and `takes_options` describe the `AnyOf` columns.
    Return the number found for each row, and all of them, row after row.
    """
    n_rows, n_screened = len(lower), min(lower.shape[1], _N_SCREENED_COLUMNS)
    lows, highs = lower[:, :n_screened].T.copy(), upper[:, :n_screened].T.copy()
    counts, found = np.zeros(len(rows), np.int32), np.empty(len(rows) * limit, np.int32)
    screened, n_found = np.empty(n_rows, np.uint8), 0
    for position, row in enumerate(rows):
        first = rivals_from[row]
        near = screened[first:]
        near[:] = 1
        for column in range(n_screened):  # without branches, so that it is vectorised
            low, high = lower[row, column], upper[row, column]
            their_lows, their_highs = lows[column, first:], highs[column, first:]
            for at in range(len(near)):
                near[at] &= (their_lows[at] <= high) & (low <= their_highs[at])
        # Rows start at different rivals, so that those cut short do not all list the same ones.
        at = row * 7919 % max(len(near), 1)
        for _ in range(len(near)):
            at = at - 1 if at else len(near) - 1
            if not near[at]:
                continue
            other, meets = first + at, True
            for column in range(n_screened, lower.shape[1]):
                meets = lower[other, column] <= upper[row, column]
                meets &= lower[row, column] <= upper[other, column]
                if not meets:
                    break
            for column in range(own.shape[1]):
                share_option = takes_options[row, column] and takes_options[other, column]
                meets &= share_option or own[row, column] == own[other, column]
            if meets:
                found[n_found], n_found = other, n_found + 1
                counts[position] += 1
                if counts[position] == limit:
                    break
    return counts, found[:n_found].copy()
