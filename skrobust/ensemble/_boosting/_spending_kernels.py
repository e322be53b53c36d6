"""The harm that each level of each column does to a tree, and the choice among the levels."""

from typing import NamedTuple

import numpy as np

from skrobust._support import inner_kernel, kernel
from skrobust.ensemble._boosting._partition import sides_reached
from skrobust.ensemble._boosting._records import LEFT, NONE, RIGHT, Cells

_WHOLE_LIMIT = 1 + 1e-5  # costs are float32 shares of it


class Levels(NamedTuple):
    """Nested boxes per cell of the attacked rows. Of a feature's two columns, the first counts.

    Attributes
    ----------
    bins : uint8 of shape (n_levels, n_columns, n_rows, 3)
    costs : ndarray of shape (n_rows, n_columns, n_levels, n_limits)
        As shares of each limit.
    harm : ndarray of shape (n_rows, n_columns, n_levels)
        How much of the row's margin the level takes, summed over the trees.
    chosen : ndarray of shape (n_rows, n_columns)
    """

    bins: np.ndarray
    costs: np.ndarray
    harm: np.ndarray
    chosen: np.ndarray


class _Paths(NamedTuple):
    """Per node, the cheapest way for one row to reach it."""

    spent: np.ndarray  # of each limit
    last_change: np.ndarray  # the nearest node, itself or above, that needed a higher level
    column: np.ndarray  # at such a node, the column and the level
    level: np.ndarray
    stack: np.ndarray
    leaves: np.ndarray


@kernel
def add_harm(
    cells: Cells, levels: Levels, nodes: np.ndarray, factors: np.ndarray, first: int, last: int
) -> None:
    """Share out the harm of each affordable leaf among the columns that must change to reach it.

    A leaf's value counts for a row times the row's one of `factors`. Leaves that need one change go
    first. For any other, what its columns do not yet account for is divided evenly among them.
    """
    n_columns, n_levels, n_limits = levels.costs.shape[1:]
    space = np.empty((5, len(nodes)), np.int64)
    paths = _Paths(
        np.zeros((len(nodes), n_limits)), space[0], space[1], space[2], space[3], space[4]
    )
    credit, needed = np.zeros((n_columns, n_levels)), np.zeros(n_columns, np.int64)
    changed, credited = np.empty(len(nodes), np.int64), np.empty(n_columns, np.int64)
    for row in range(first, last):
        leaves = paths.leaves[: _find_affordable_leaves(cells, levels, nodes, row, paths)]
        unharmed, n_credited = np.inf, 0
        for leaf in leaves:
            if paths.last_change[leaf] == NONE:
                unharmed = min(unharmed, factors[row] * nodes[leaf].value)
        for is_first_pass in (True, False):
            for leaf in leaves:
                harm = unharmed - factors[row] * nodes[leaf].value
                n_changed, at = 0, paths.last_change[leaf] if harm > 0 else NONE
                while at != NONE:  # a column's highest level is the one nearest to the leaf
                    column = paths.column[at]
                    if needed[column] == 0:
                        needed[column], changed[n_changed] = paths.level[at], column
                        harm -= credit[column, paths.level[at]]
                        n_changed += 1
                    at = paths.last_change[nodes[at].parent]
                for column in changed[:n_changed]:
                    if harm > 0 and (n_changed == 1) == is_first_pass:
                        if credit[column, -1] == 0:
                            credited[n_credited] = column
                            n_credited += 1
                        share = credit[column, needed[column]] + harm / n_changed
                        for level in range(needed[column], n_levels):
                            credit[column, level] = max(credit[column, level], share)
                    needed[column] = 0
        for column in credited[:n_credited]:
            for level in range(n_levels):
                levels.harm[row, column, level] += credit[column, level]
                credit[column, level] = 0


@inner_kernel
def _find_affordable_leaves(
    cells: Cells, levels: Levels, nodes: np.ndarray, row: int, paths: _Paths
) -> int:
    """List them in ``paths.leaves``, and return their number."""
    paths.stack[0], paths.last_change[0] = 0, NONE
    n_open, n_leaves = 1, 0
    while n_open:
        n_open -= 1
        index = paths.stack[n_open]
        node = nodes[index]
        if node.left == NONE:
            paths.leaves[n_leaves] = index
            n_leaves += 1
            continue
        column = cells.columns[node.column]
        at = paths.last_change[index]
        while at != NONE and paths.column[at] != column.gaps_left:
            at = paths.last_change[nodes[at].parent]
        current = 0 if at == NONE else paths.level[at]
        costs, had_left, had_right = levels.costs[row, column.gaps_left], False, False
        for level in range(current, len(levels.bins)):
            left, right = sides_reached(levels.bins[level], cells.options_below, column, node, row)
            for side, is_new in ((LEFT, left and not had_left), (RIGHT, right and not had_right)):
                child, is_affordable = node.left + side, is_new
                for limit in range(costs.shape[1] if is_new else 0):
                    spent = paths.spent[index, limit] + costs[level, limit] - costs[current, limit]
                    paths.spent[child, limit] = spent
                    is_affordable &= spent <= _WHOLE_LIMIT
                if is_affordable:
                    paths.column[child], paths.level[child] = column.gaps_left, level
                    paths.last_change[child] = (
                        child if level > current else paths.last_change[index]
                    )
                    paths.stack[n_open] = child
                    n_open += 1
            had_left, had_right = left, right
            if left and right:
                break
    return n_leaves


@kernel
def choose_levels(levels: Levels, more_harm: np.ndarray, first: int, last: int) -> None:
    """Raise levels greedily by harm per cost. Note how much more harm that does than before."""
    n_columns, n_levels, n_limits = levels.costs.shape[1:]
    left, rates, targets = np.empty(n_limits), np.empty(n_columns), np.empty(n_columns, np.int64)

    def price(row: int, column: int, level: int) -> float:
        """Return the summed shares that it costs to raise a column to `level`, or infinity."""
        total, current = 1e-9, levels.chosen[row, column]
        for limit in range(n_limits):
            cost = (
                levels.costs[row, column, level, limit] - levels.costs[row, column, current, limit]
            )
            total += cost if cost <= left[limit] else np.inf
        return total

    def find_best_raise(row: int, column: int) -> None:
        rates[column], current = 0, levels.chosen[row, column]
        for level in range(current + 1, n_levels):
            gain = levels.harm[row, column, level] - levels.harm[row, column, current]
            rate = gain / price(row, column, level)
            if rate > rates[column]:
                rates[column], targets[column] = rate, level

    for row in range(first, last):
        left[:], more_harm[row] = _WHOLE_LIMIT, 0
        for column in range(n_columns):
            more_harm[row] -= levels.harm[row, column, levels.chosen[row, column]]
            levels.chosen[row, column] = 0
            find_best_raise(row, column)
        while True:
            best = 0
            for column in range(n_columns):
                best = column if rates[column] > rates[best] else best
            if rates[best] == 0:
                break
            current, target = levels.chosen[row, best], targets[best]
            if price(row, best, target) < np.inf:
                for limit in range(n_limits):
                    left[limit] -= levels.costs[row, best, target, limit]
                    left[limit] += levels.costs[row, best, current, limit]
                more_harm[row] += levels.harm[row, best, target] - levels.harm[row, best, current]
                levels.chosen[row, best] = target
                find_best_raise(row, best)
            else:  # the limit has shrunk since the rates were found
                for column in range(n_columns):
                    if rates[column] > 0 and price(row, column, targets[column]) == np.inf:
                        find_best_raise(row, column)


@kernel
def add_worst_leaves(
    cells: Cells, nodes: np.ndarray, rows: np.ndarray, signs: np.ndarray, scores: np.ndarray
) -> None:
    """Add to the score of each of `rows` the value of its worst leaf."""
    bins, columns, options_below = cells.by_column, cells.columns, cells.options_below
    stack = np.empty(len(nodes) + 1, np.int64)
    for position, row in enumerate(rows):
        stack[0], n_open, least = 0, 1, np.inf
        while n_open:
            n_open -= 1
            node = nodes[stack[n_open]]
            if node.left == NONE:
                least = min(least, signs[position] * node.value)
                continue
            left, right = sides_reached(bins, options_below, columns[node.column], node, row)
            stack[n_open] = node.left
            n_open += left
            stack[n_open] = node.left + 1
            n_open += right
        scores[position] += signs[position] * least
