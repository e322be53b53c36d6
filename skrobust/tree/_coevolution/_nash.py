"""Mixed equilibria of two-player zero-sum games."""

from typing import Any

import numpy as np
from scipy.optimize import linprog
from sklearn.utils import check_array

_TOLERANCE = 1e-7  # of the payoffs' range
_SMALL_GAME = 2500  # cells; any call of linprog costs as much as solving such a game
_MAX_GROWTH_ROUNDS = 8
_ADDED_PER_ROUND = 12


def solve_zero_sum(payoff: Any) -> tuple[np.ndarray, np.ndarray, float]:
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
    payoff = check_array(payoff, dtype=np.float64, input_name="payoff")
    row_mix, column_mix = equilibrium(payoff)
    return row_mix, column_mix, float(row_mix @ payoff @ column_mix)


def equilibrium(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Solve a restricted game, and add the best replies to it until there are none."""
    scaled = payoff / 2 - payoff.min() / 2  # linprog is wrong on tiny and on huge payoffs
    scaled /= scaled.max() or 1
    rows = np.argsort(-scaled.min(axis=1), kind="stable")[:1]
    columns = np.argsort(scaled.max(axis=0), kind="stable")[:1]
    for attempt in range(_MAX_GROWTH_ROUNDS + 1):
        if attempt == _MAX_GROWTH_ROUNDS or (attempt and scaled.size <= _SMALL_GAME):
            rows, columns = np.arange(scaled.shape[0]), np.arange(scaled.shape[1])
        row_mix, column_mix = np.zeros(scaled.shape[0]), np.zeros(scaled.shape[1])
        row_mix[rows], column_mix[columns] = _solve(scaled[np.ix_(rows, columns)])
        row_gains, column_losses = scaled @ column_mix, row_mix @ scaled
        if row_gains.max() - column_losses.min() <= 10 * _TOLERANCE:
            return row_mix, column_mix
        rows = np.union1d(rows, np.argsort(-row_gains, kind="stable")[:_ADDED_PER_ROUND])
        columns = np.union1d(columns, np.argsort(column_losses, kind="stable")[:_ADDED_PER_ROUND])
    raise RuntimeError("The linear program gave no equilibrium of the game.")


def _solve(payoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Maximise the value ``v`` that the rows secure. The columns' mix is the dual solution."""
    n_rows, n_columns = payoff.shape
    if payoff.size == 1:
        return np.ones(1), np.ones(1)
    result = linprog(
        np.r_[np.zeros(n_rows), -1],
        A_ub=np.c_[-payoff.T, np.ones(n_columns)],
        b_ub=np.zeros(n_columns),
        A_eq=[np.r_[np.ones(n_rows), 0]],
        b_eq=[1],
        bounds=[(0, None)] * n_rows + [(None, None)],
        options={"presolve": False},
    )
    if not result.success:
        raise RuntimeError(f"The linear program of the game failed: {result.message}")
    row_mix, column_mix = (
        np.where(mix > 1e-12, mix, 0) for mix in (result.x[:-1], -result.ineqlin.marginals)
    )
    return row_mix / row_mix.sum(), column_mix / column_mix.sum()
