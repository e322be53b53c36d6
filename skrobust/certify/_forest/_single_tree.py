"""The exact search of one tree, without limits: is a leaf of another class within reach?"""

import numpy as np

from skrobust._support import inner_kernel, kernel
from skrobust.certify._forest._arrays import Box, Rows, Trees
from skrobust.certify._forest._box import (
    feature_goes_left,
    has_cell,
    narrow,
    open_sides_of_cells,
    reset,
)
from skrobust.certify._prover import BROKEN, ROBUST


@kernel
def search_tree(
    trees: Trees,
    leaf_labels: np.ndarray,
    rows: Rows,
    labels: np.ndarray,
    box: Box,
    stack: np.ndarray,
    verdicts: np.ndarray,
    points: np.ndarray,
    stop: np.ndarray,
) -> None:
    """Write a verdict and a point in slots for each row. Leaves near its own are tried first."""
    for row in range(len(labels)):
        if stop[0]:
            return
        verdicts[row] = ROBUST
        if _reaches_wrong_leaf(trees, leaf_labels, rows, row, labels[row], box, stack):
            verdicts[row] = BROKEN
            for slot in range(len(box.slots)):
                points[row, slot] = box.slots[slot].point


@inner_kernel
def _reaches_wrong_leaf(
    trees: Trees,
    leaf_labels: np.ndarray,
    rows: Rows,
    row: int,
    label: int,
    box: Box,
    stack: np.ndarray,
) -> bool:
    at = n_waiting = 0
    while True:
        node = trees.nodes[at]
        if node.left < 0:
            if leaf_labels[at] != label and _enter_leaf(trees, rows, row, at, box):
                return True
            if n_waiting == 0:
                return False
            n_waiting -= 1
            at = stack[n_waiting]
            continue
        slot = node.slot
        if slot < 0 or np.isnan(rows.start[row, slot]):
            left = feature_goes_left(node, rows.features[row, node.feature], trees.edges)
            both = False
        elif node.mask < 0:
            left = rows.start[row, slot] <= node.cut
            both = (rows.lower[row, slot] <= node.cut) & (node.cut < rows.upper[row, slot])
        else:
            left = has_cell(trees.masks, node.mask, int(rows.start[row, slot]))
            sides = open_sides_of_cells(node, rows.domains[row], trees.masks, trees.words)
            both = sides[0] & sides[1]
        at, stack[n_waiting] = (node.left, node.right) if left else (node.right, node.left)
        n_waiting += both


@inner_kernel
def _enter_leaf(trees: Trees, rows: Rows, row: int, leaf: int, box: Box) -> bool:
    """Each test on the way to the leaf can be passed. Tell whether all can be at once."""
    reset(box, rows, row)
    at = leaf
    while at > 0:
        node = trees.nodes[trees.nodes[at].parent]
        moves = node.slot >= 0 and not np.isnan(rows.start[row, node.slot])
        if moves and not narrow(box, trees, node, node.left == at):
            return False
        at = trees.nodes[at].parent
    return True
