"""The kernel that finds rows of different classes whose regions may meet."""

from typing import NamedTuple

import numpy as np

from skrobust._support import kernel

_N_SCREENED_COLUMNS = 12


class Hulls(NamedTuple):
    """The limits of each cell, with the most telling columns first, and infinity for a gap.

    `own` and `takes_options` describe the `AnyOf` columns in which all rows share one list.
    """

    lower: np.ndarray
    upper: np.ndarray
    own: np.ndarray
    takes_options: np.ndarray


class MeetingCosts(NamedTuple):
    """Per limit, a lower bound on what two rows together pay to meet, and what they have.

    A column in which their `values` are a gap apart costs ``fixed + rate * gap**power``.
    """

    values: np.ndarray
    fixed: np.ndarray
    rate: np.ndarray
    power: np.ndarray
    total: np.ndarray


@kernel
def find_overlaps(
    hulls: Hulls, costs: MeetingCosts, rivals_from: np.ndarray, rows: np.ndarray, limit: int
) -> tuple[np.ndarray, np.ndarray]:
    """List for each of `rows` up to `limit` rows, from its `rivals_from` on, that it may meet.

    Return the number found for each row, and all of them, row after row.
    """
    lower, upper, own, takes_options = hulls
    values, fixed, rate, power, total = costs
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
            for kind in range(len(total) if meets else 0):
                spent = 0.0
                for column in range(values.shape[1]):
                    gap = abs(values[row, column] - values[other, column])
                    if gap > 0:
                        spent += fixed[kind, column]
                    if 0 < gap < np.inf:
                        spent += rate[kind, column] * (gap if power[kind] == 1 else gap * gap)
                meets &= spent <= total[kind]
            if meets:
                found[n_found], n_found = other, n_found + 1
                counts[position] += 1
                if counts[position] == limit:
                    break
    return counts, found[:n_found].copy()
