"""Growing a tree one split at a time."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from skrobust.tree._search import _greedy_kernels as kernels
from skrobust.tree._search._genome import NO_DEPTH_LIMIT, simplified
from skrobust.tree._search._genome_kernels import LEAF
from skrobust.tree._search._greedy_kernels import HIGHEST, LOWEST, best_split
from skrobust.tree._search._rows import BinnedRows

CRITERIA = {
    "fprdt": kernels.FPRDT,
    "groot": kernels.GROOT,
    "rigdt": kernels.RIGDT,
    "gini": kernels.GINI,
}


@dataclass(frozen=True)
class Growth:
    """How to grow. `min_split`, `min_leaf` and `min_gain` are in the rows' integer weights."""

    criterion: str
    max_depth: int = NO_DEPTH_LIMIT
    min_split: float = 2
    min_leaf: float = 1
    min_gain: float = 0
    column_share: float = 1
    max_splits: int = NO_DEPTH_LIMIT


@dataclass
class _Node:
    index: np.ndarray
    label: int
    depth: int
    split: tuple[int, int] | None = None
    children: tuple["_Node", ...] = ()


def grow(rows: BinnedRows, growth: Growth, rng: np.random.Generator) -> np.ndarray:
    """Grow a genome breadth first."""
    index = np.flatnonzero(rows.weights)
    root = _Node(index, int(_class_weights(rows, index).argmax()), 0)
    # FPRDT leaves out of a leaf's choice the rows that another leaf already gets wrong.
    wrong_leaves = (rows.labels != root.label).astype(np.int32)
    queue, n_splits = deque([root]), 0
    while queue and n_splits < growth.max_splits:
        node = queue.popleft()
        if node.depth >= growth.max_depth:
            continue
        if growth.criterion == "fprdt":
            _split_by_errors(node, rows, growth, rng, wrong_leaves)
        else:
            _split_by_purity(node, rows, growth, rng)
        node.index = index[:0]
        queue.extend(node.children)
        n_splits += node.split is not None
    genome, stack = [], [root]
    while stack:
        node = stack.pop()
        genome.append(node.split or (LEAF, node.label))
        stack.extend(node.children[::-1])
    return simplified(np.array(genome, np.int32), NO_DEPTH_LIMIT)


def _class_weights(rows: BinnedRows, index: np.ndarray) -> np.ndarray:
    return np.bincount(rows.labels[index], rows.weights[index], len(rows.others))


def _search(
    rows: BinnedRows,
    index: np.ndarray,
    totals: np.ndarray,
    growth: Growth,
    rng: np.random.Generator,
) -> tuple[int, int, np.ndarray] | None:
    """Return the best split that gains. More columns are drawn only if those drawn have none."""
    if totals.sum() < growth.min_split or totals.sum() - totals.max() <= growth.min_gain:
        return None
    unsplit = totals.max() if growth.criterion == "fprdt" else (totals**2).sum() / totals.sum()
    needed = unsplit * (1 + 1e-12) + growth.min_gain
    criterion, n_columns = CRITERIA[growth.criterion], len(rows.n_cuts)
    n_drawn = max(round(growth.column_share * n_columns), 1)
    order = rng.permutation(n_columns)
    for start in range(0, n_columns, n_drawn):
        columns = np.sort(order[start : start + n_drawn])
        score, column, cut, left = best_split(
            rows, index, columns, totals, criterion, growth.min_leaf
        )
        if score > needed:
            return column, cut, left
    return None


def _split_by_errors(
    node: _Node,
    rows: BinnedRows,
    growth: Growth,
    rng: np.random.Generator,
    wrong_leaves: np.ndarray,
) -> None:
    index = node.index
    wrong_here = rows.labels[index] != node.label
    at_stake = index[wrong_leaves[index] == wrong_here]
    totals = _class_weights(rows, at_stake)
    if (found := _search(rows, at_stake, totals, growth, rng)) is None:
        return
    column, cut, left = found
    _, *labels = kernels.two_best_labels(left, totals)
    sides = index[rows.lowest[column, index] <= cut], index[rows.highest[column, index] > cut]
    node.split = column, cut
    node.children = tuple(_Node(*side, node.depth + 1) for side in zip(sides, labels, strict=True))
    wrong_leaves[index] -= wrong_here
    for child in node.children:
        wrong_leaves[child.index] += rows.labels[child.index] != child.label


def _split_by_purity(
    node: _Node, rows: BinnedRows, growth: Growth, rng: np.random.Generator
) -> None:
    index = node.index
    totals = _class_weights(rows, index)
    if (found := _search(rows, index, totals, growth, rng)) is None:
        return
    column, cut, left = found
    goes_left, goes_right = rows.highest[column, index] <= cut, rows.lowest[column, index] > cut
    if growth.criterion != "gini":  # "gini" gives the ambiguous rows up; the others place them
        placed = np.empty_like(totals)
        kernels.worst_placement(left, totals, CRITERIA[growth.criterion], placed)
        ambiguous = np.flatnonzero(~goes_left & ~goes_right)
        # As few rows as possible change sides: those already on the left are placed there first.
        ambiguous = ambiguous[np.argsort(rows.clean[column, index[ambiguous]] > cut, kind="stable")]
        for label in np.flatnonzero(left[LOWEST] > left[HIGHEST]):
            members = ambiguous[rows.labels[index[ambiguous]] == label]
            weights = rows.weights[index[members]]
            filled = left[HIGHEST, label] + np.cumsum(weights) - weights / 2
            goes_left[members[filled <= placed[label]]] = True
        goes_right = ~goes_left
    node.split = column, cut
    node.children = tuple(
        _Node(side, int(_class_weights(rows, side).argmax()), node.depth + 1)
        for side in (index[goes_left], index[goes_right])
    )
