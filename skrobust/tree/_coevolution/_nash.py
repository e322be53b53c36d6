"""Mixed equilibria of two-player zero-sum games."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog
from sklearn.utils import check_array

from skrobust.tree._coevolution._simplex_kernel import simplex

TOLERANCE = 1e-6  # of the payoffs' range


def solve_zero_sum(payoff: ArrayLike) -> tuple[np.ndarray, np.ndarray, float]:
    """Find a mixed Nash equilibrium of a zero-sum game in which the rows maximise.

    Parameters
    ----------
    payoff : array-like of shape (n_rows, n_columns)
        What the column player pays the row player.

    Returns
    -------
    row_mix : ndarray of shape (n_rows,)
        The probability of each row.
    column_mix : ndarray of shape (n_columns,)
        The probability of each column.
    value : float
        The expected payoff. Neither side can gain a millionth of the payoffs' range by deviating.

    Examples
    --------
    >>> from skrobust.tree import solve_zero_sum
    >>> row_mix, column_mix, value = solve_zero_sum([[3, 0], [0, 1]])
    >>> row_mix.round(2), round(value, 2)
    (array([0.25, 0.75]), 0.75)
    """
    matrix = check_array(payoff, dtype=np.float64, input_name="payoff")
    row_mix, column_mix = equilibrium(matrix)
    return row_mix, column_mix, float(row_mix @ matrix @ column_mix)


def equilibrium(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mixtures of the rows and of the columns.

    A generation solves several small games, and any call of ``linprog`` takes 2 ms. So it only gets
    the games on which the plain simplex method fails the check that neither side can gain.
    """
    scaled = payoff / 2 - payoff.min() / 2  # both solvers are wrong on tiny and on huge payoffs
    scaled /= scaled.max() or 1
    for solve in (_by_simplex, _by_linprog):
        row_mix, column_mix = (np.where(mix > 1e-12, mix, 0) for mix in solve(scaled))
        if row_mix.any() and column_mix.any():
            row_mix, column_mix = row_mix / row_mix.sum(), column_mix / column_mix.sum()
            if (scaled @ column_mix).max() - (row_mix @ scaled).min() <= TOLERANCE:
                return row_mix, column_mix
    raise RuntimeError("The linear program gave no equilibrium of the game.")


def _by_simplex(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    n_rows, n_columns = payoff.shape
    tableau = np.ones((n_rows + 1, n_columns + 1))
    tableau[:-1, :-1] += payoff
    tableau[-1, :-1], tableau[-1, -1] = -1, 0
    basic, free = np.arange(n_columns, n_columns + n_rows), np.arange(n_columns)
    simplex(tableau, basic, free)
    primal, dual = np.zeros((2, n_columns + n_rows))
    primal[basic], dual[free] = tableau[:-1, -1], tableau[-1, :-1]
    return dual[n_columns:], primal[:n_columns]


def _by_linprog(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve the program of `simplex`. The rows' mixture is its dual solution."""
    n_rows, n_columns = payoff.shape
    result = linprog(-np.ones(n_columns), A_ub=payoff + 1, b_ub=np.ones(n_rows))
    if not result.success:
        raise RuntimeError(f"The linear program of the game failed: {result.message}")
    return -result.ineqlin.marginals, result.x
