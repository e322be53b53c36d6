"""The simplex method on a small dense tableau."""

import numpy as np

from skrobust._support import kernel

_TINY = 1e-11
_PIVOTS_PER_VARIABLE = 4  # more suggest cycling, or a game that is better left to linprog


@kernel
def simplex(tableau: np.ndarray, basic: np.ndarray, free: np.ndarray) -> None:
    """Maximise ``sum(y)`` subject to ``A @ y <= 1`` and ``y >= 0``, in place.

    With positive payoffs ``A``, the columns' mixture is proportional to ``y``. The tableau starts
    as ``[[A, 1], [-1, 0]]``. `basic` and `free` name the variable of each of its rows and columns.
    """
    n_rows, n_columns = len(basic), len(free)
    for _ in range(_PIVOTS_PER_VARIABLE * (n_rows + n_columns)):
        entering, steepest = -1, -_TINY
        for column in range(n_columns):
            if tableau[n_rows, column] < steepest:
                entering, steepest = column, tableau[n_rows, column]
        leaving, least_ratio = -1, np.inf
        for row in range(n_rows if entering >= 0 else 0):
            entry = tableau[row, entering]
            if entry > _TINY and tableau[row, n_columns] < least_ratio * entry:
                leaving, least_ratio = row, tableau[row, n_columns] / entry
        if leaving < 0:
            return
        pivot, tableau[leaving, entering] = tableau[leaving, entering], 1.0
        for column in range(n_columns + 1):
            tableau[leaving, column] /= pivot
        for row in range(n_rows + 1):
            if row != leaving:
                factor, tableau[row, entering] = tableau[row, entering], 0.0
                for column in range(n_columns + 1):
                    tableau[row, column] -= factor * tableau[leaving, column]
        basic[leaving], free[entering] = free[entering], basic[leaving]
