"""Kernels on what is left of one row's region, and the exact search of a single tree.

A `box` has a row per slot: its least, greatest and current value. The current point is the clean
row moved no further than the box demands. A slot with cells also has a set of them in `domain`.
"""

from typing import Any

import numpy as np

from skrobust._support import kernel
from skrobust.certify._prover import BROKEN, OPEN, ROBUST

NODE = np.dtype(
    [
        *[(name, np.int32) for name in ("left", "right", "parent", "feature", "edges")],
        *[(name, np.int32) for name in ("slot", "mask", "missing_left")],
        ("threshold", np.float64),
        ("cut", np.float64),
    ]
)
LOW, HIGH, POINT = range(3)


@kernel
def reset(box: np.ndarray, domain: np.ndarray, row: int, boxes: tuple[np.ndarray, ...]) -> None:
    """Give the row its whole region back."""
    clean, lower, upper, domains = boxes
    for slot in range(len(box)):
        box[slot, LOW], box[slot, HIGH] = lower[row, slot], upper[row, slot]
        box[slot, POINT] = clean[row, slot]
    for word in range(len(domain)):
        domain[word] = domains[row, word]


@kernel
def has_cell(sets: np.ndarray, start: int, cell: int) -> bool:
    return (sets[start + (cell >> 6)] >> np.uint64(cell & 63)) & np.uint64(1) != 0


@kernel
def open_sides(
    test: Any, domain: np.ndarray, masks: np.ndarray, words: np.ndarray
) -> tuple[bool, bool]:
    """Tell whether a test on cells can still go left, and right."""
    left = right = np.uint64(0)
    for word in range(words[test.slot], words[test.slot + 1]):
        mask = masks[test.mask + word - words[test.slot]]
        left, right = left | (domain[word] & mask), right | (domain[word] & ~mask)
    return left != 0, right != 0


@kernel
def _narrow_interval(test: Any, left: bool, box: np.ndarray) -> bool:
    slot = test.slot
    if left:
        box[slot, HIGH] = min(box[slot, HIGH], test.cut)
    elif box[slot, LOW] <= test.cut:
        box[slot, LOW] = np.nextafter(test.cut, np.inf)
    box[slot, POINT] = min(max(box[slot, POINT], box[slot, LOW]), box[slot, HIGH])
    return box[slot, LOW] <= box[slot, HIGH]


@kernel
def narrow(
    test: Any, left: bool, box: np.ndarray, domain: np.ndarray, masks: np.ndarray, words: np.ndarray
) -> bool:
    """Keep one side of a test, and tell whether anything is left."""
    if test.mask < 0:
        return _narrow_interval(test, left, box)
    slot, start = test.slot, words[test.slot]
    for word in range(start, words[slot + 1]):
        mask = masks[test.mask + word - start]
        domain[word] &= mask if left else ~mask
    low, high = int(box[slot, LOW]), int(box[slot, HIGH])
    while low <= high and not has_cell(domain, start, low):
        low += 1
    while low < high and not has_cell(domain, start, high):
        high -= 1
    point = min(max(int(box[slot, POINT]), low), high)
    while point < high and not has_cell(domain, start, point):
        point += 1
    box[slot, LOW], box[slot, HIGH], box[slot, POINT] = low, high, point
    return low <= high


@kernel
def fixed_goes_left(node: Any, x: float, edges: np.ndarray) -> bool:
    """Apply a node's test to a feature that cannot move."""
    if np.isnan(x):
        return node.missing_left != 0
    if node.edges < 0:
        return x <= node.threshold
    passed = 0
    while edges[node.edges + passed] < x:
        passed += 1
    return passed % 2 == 0


@kernel
def search_tree(
    nodes: np.ndarray,
    edges: np.ndarray,
    masks: np.ndarray,
    words: np.ndarray,
    leaf_labels: np.ndarray,
    features: np.ndarray,
    boxes: tuple[np.ndarray, ...],
    labels: np.ndarray,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Look for a reachable leaf of another class, nearest to each row's own path first."""
    clean, lower, upper, domains = boxes
    verdicts, points = np.full(len(labels), OPEN, np.int8), np.empty_like(clean)
    box, domain = np.empty((clean.shape[1], 3)), np.empty(domains.shape[1], np.uint64)
    stack = np.empty(len(nodes), np.int32)
    for row in range(len(labels)):
        if stop[0]:
            break
        verdicts[row], at, n_waiting = ROBUST, 0, 0
        while True:
            node = nodes[at]
            if node.left >= 0:
                if node.slot < 0 or np.isnan(clean[row, node.slot]):
                    left, both = fixed_goes_left(node, features[row, node.feature], edges), False
                elif node.mask < 0:
                    left = clean[row, node.slot] <= node.cut
                    both = (lower[row, node.slot] <= node.cut) & (node.cut < upper[row, node.slot])
                else:
                    left = has_cell(masks, node.mask, int(clean[row, node.slot]))
                    both = open_sides(node, domains[row], masks, words) == (True, True)
                at, stack[n_waiting] = (node.left, node.right) if left else (node.right, node.left)
                n_waiting += both
                continue
            if leaf_labels[at] != labels[row]:
                # Each test on the way could be passed. See whether all can be at once.
                reset(box, domain, row, boxes)
                is_reachable = True
                while is_reachable and at > 0:
                    node = nodes[nodes[at].parent]
                    if node.slot >= 0 and not np.isnan(clean[row, node.slot]):
                        if node.mask < 0:  # each array passed on costs a reference count
                            is_reachable = _narrow_interval(node, node.left == at, box)
                        else:
                            is_reachable = narrow(node, node.left == at, box, domain, masks, words)
                    at = nodes[at].parent
                if is_reachable:
                    verdicts[row] = BROKEN
                    for slot in range(len(box)):
                        points[row, slot] = box[slot, POINT]
                    break
            if n_waiting == 0:
                break
            n_waiting -= 1
            at = stack[n_waiting]
    return verdicts, points
