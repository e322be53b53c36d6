"""Kernels on the part of an ensemble that one row can reach.

A local forest is a run of `LOCAL` records: tree after tree, each in preorder, so that a node's left
child follows it and its right child follows the left subtree. Only tests that can go both ways are
kept. A leaf has a negative slot. `best` is the most that a subtree can add to the rival's lead, as
a whole number, so that sums are exact: it is odd if the model may round the leaf unlike its equals.
"""

import numpy as np

from skrobust._support import kernel
from skrobust.certify._box import HIGH, LOW, POINT, fixed_goes_left, has_cell, open_sides

LOCAL = np.dtype(
    [
        ("slot", np.int32),
        ("mask", np.int32),
        ("size", np.int32),
        ("weight", np.float32),
        ("cut", np.float64),
        ("best", np.int64),
    ]
)


@kernel
def extract(
    nodes: np.ndarray,
    edges: np.ndarray,
    masks: np.ndarray,
    words: np.ndarray,
    roots: np.ndarray,
    features: np.ndarray,
    box: np.ndarray,
    domain: np.ndarray,
    stack: np.ndarray,
    local: np.ndarray,
    starts: np.ndarray,
) -> None:
    """Fill `local` and its trees' `starts`. Here a leaf's `best` is its index in `nodes`."""
    end = 0
    for tree in range(len(roots)):
        starts[tree], stack[0], n_waiting = end, roots[tree], 1
        while n_waiting:
            n_waiting -= 1
            at = stack[n_waiting]
            while nodes[at].left >= 0:
                node = nodes[at]
                if node.slot < 0 or np.isnan(box[node.slot, LOW]):
                    left, right = fixed_goes_left(node, features[node.feature], edges), False
                elif node.mask < 0:
                    left, right = box[node.slot, LOW] <= node.cut, node.cut < box[node.slot, HIGH]
                else:
                    left, right = open_sides(node, domain, masks, words)
                if left and right:
                    kept = local[end]
                    kept.slot, kept.mask, kept.cut = node.slot, node.mask, node.cut
                    stack[n_waiting] = node.right
                    end, n_waiting = end + 1, n_waiting + 1
                at = node.left if left else node.right
            local[end].slot, local[end].best = -1, at
            end += 1
    starts[len(roots)] = end


@kernel
def settle_sizes(forest: np.ndarray, start: int, end: int) -> None:
    """Compute `size` and `best` upward. A subtree whose leaves are all alike becomes a leaf."""
    for at in range(end - 1, start - 1, -1):
        node = forest[at]
        node.size = 1
        if node.slot >= 0:
            left = forest[at + 1]
            right = forest[at + 1 + left.size]
            node.size, node.best = 1 + left.size + right.size, max(left.best, right.best)
            if (left.slot & right.slot) < 0 and left.best == right.best and left.best & 1 == 0:
                node.slot = -1


@kernel
def score_leaves(
    local: np.ndarray,
    starts: np.ndarray,
    outputs: np.ndarray,
    value: np.ndarray,
    error: np.ndarray,
    own: int,
    rival: int,
    forest: np.ndarray,
) -> tuple[int, int]:
    """Copy the trees that count for two classes into `forest`. Return its end and its bound."""
    end = bound = 0
    for tree in range(len(outputs)):
        output, root = outputs[tree], end
        if output >= 0 and output != own and output != rival:
            continue
        for at in range(starts[tree], starts[tree + 1]):
            forest[end] = local[at]
            if local[at].slot < 0:
                leaf = local[at].best
                if output < 0:
                    lead = value[leaf, rival] - value[leaf, own]
                else:
                    lead = value[leaf, 0] if output == rival else -value[leaf, 0]
                forest[end].best = lead + error[leaf]
            end += 1
        settle_sizes(forest, root, end)
        bound += forest[root].best
    return end, bound


@kernel
def restrict(
    forest: np.ndarray,
    start: int,
    stop: int,
    slack: int,
    box: np.ndarray,
    domain: np.ndarray,
    masks: np.ndarray,
    words: np.ndarray,
    stack: np.ndarray,
) -> tuple[int, int, int]:
    """Write after `stop` what `box` leaves of a forest whose bound is `slack` above the goal.

    Return the new end, the sum of the trees that became leaves, and the slack that is left. If that
    is negative, the work was dropped half done.
    """
    end, settled, source = stop, 0, start
    while source < stop and slack >= 0:
        root, hopeless = end, forest[source].best - slack
        stack[0], n_waiting = source, 1
        while n_waiting:
            n_waiting -= 1
            at = stack[n_waiting]
            while forest[at].slot >= 0 and forest[at].best >= hopeless:
                node = forest[at]
                if node.mask < 0:
                    left, right = box[node.slot, LOW] <= node.cut, node.cut < box[node.slot, HIGH]
                else:
                    left, right = open_sides(node, domain, masks, words)
                second = at + 1 + forest[at + 1].size
                forest[end], stack[n_waiting] = node, second
                end, n_waiting = end + (left & right), n_waiting + (left & right)
                at = at + 1 if left else second
            forest[end].slot, forest[end].best = -1, forest[at].best
            end += 1
        settle_sizes(forest, root, end)
        slack -= forest[source].best - forest[root].best
        if forest[root].slot < 0:
            end, settled = root, settled + forest[root].best
        source += forest[source].size
    return end, settled, slack


@kernel
def lead_at_point(
    forest: np.ndarray, start: int, stop: int, box: np.ndarray, masks: np.ndarray
) -> int:
    """Add up the leaves of the box's current point."""
    total = 0
    while start < stop:
        at = start
        while forest[at].slot >= 0:
            node, x = forest[at], box[forest[at].slot, POINT]
            left = x <= node.cut if node.mask < 0 else has_cell(masks, node.mask, int(x))
            at += 1 if left else 1 + forest[at + 1].size
        total += forest[at].best
        start += forest[start].size
    return total
