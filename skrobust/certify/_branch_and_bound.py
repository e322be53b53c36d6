"""Kernels that search a row's region for a point at which a rival class overtakes its own.

The bound is the sum of each tree's best reachable leaf. Where the trees want a column on different
sides of a cut, the search splits the region there, which lowers the bound on both sides.
"""

import numpy as np

from skrobust._support import kernel
from skrobust.certify._box import HIGH, LOW, POINT, narrow, reset
from skrobust.certify._local_forest import LOCAL, extract, lead_at_point, restrict, score_leaves
from skrobust.certify._prover import BROKEN, OPEN, ROBUST

TOO_CLOSE = -1
"""A verdict of the kernel alone: at this point rounding decides, so the model must be asked."""

EXACT_BITS = 20
"""The lowest bits of a sum are zero if none of its leaves is rounded."""

_STEP = np.dtype(
    [
        ("slot", np.int32),
        ("mask", np.int32),
        ("cut", np.float64),
        *[(name, np.int64) for name in ("left", "has_other_side", "start", "stop", "sum", "slack")],
    ]
)
_N_BUCKETS = 8
_WANT_LEFT, _WANT_RIGHT, _HEAVIEST, _NODE = range(4)
# These guide the choice of a split, and so the speed, but never a verdict.
_WORSE_SIDE, _NEGLIGIBLE = 0.3, 0.01
# A forest is kept for the steps below only if it has shrunk by this much, so all fit in _ROOM.
_SHRINKAGE, _ROOM = 0.85, 9


@kernel
def _choose(
    forest: np.ndarray,
    start: int,
    stop: int,
    slack: int,
    box: np.ndarray,
    buckets: np.ndarray,
    touched: np.ndarray,
) -> tuple[int, bool]:
    """Return the node to split at, and whether its left side is the more promising.

    Each test wishes for its better side, and counts less if it lies on a worse side of the tests
    above it. Wishes are pooled in buckets along each slot. The best cut thwarts many on both sides.
    """
    n_touched, at, next_root = 0, start, start
    while at < stop:
        node = forest[at]
        if at == next_root:
            node.weight, next_root = 1.0, at + node.size
        if node.slot < 0 or node.weight < _NEGLIGIBLE:
            at += node.size
            continue
        left = forest[at + 1]
        right = forest[at + 1 + left.size]
        gap = left.best - right.best
        left.weight = node.weight * (1.0 if gap > 0 else _WORSE_SIDE if gap < 0 else 0.5)
        right.weight = node.weight * (1.0 if gap < 0 else _WORSE_SIDE if gap > 0 else 0.5)
        wish = node.weight * (min(abs(gap), slack + 1) + _NEGLIGIBLE * (slack + 1))
        low, high = box[node.slot, LOW], box[node.slot, HIGH]
        share = (node.cut - low) / (high - low)
        bucket = min(int(share * _N_BUCKETS), _N_BUCKETS - 1) if 0 < share <= 1 else 0
        if buckets[node.slot, _N_BUCKETS, 0] == 0:
            buckets[node.slot, _N_BUCKETS, 0], touched[n_touched] = 1, node.slot
            n_touched += 1
        share_left = 1.0 if gap > 0 else 0.0 if gap < 0 else 0.5
        buckets[node.slot, bucket, _WANT_LEFT] += wish * share_left
        buckets[node.slot, bucket, _WANT_RIGHT] += wish * (1 - share_left)
        if wish > buckets[node.slot, bucket, _HEAVIEST]:
            buckets[node.slot, bucket, _HEAVIEST], buckets[node.slot, bucket, _NODE] = wish, at
        at += 1
    chosen, go_left, best_score = start, True, -1.0
    for slot in touched[:n_touched]:
        loss_left = loss_right = 0.0
        for bucket in range(_N_BUCKETS):
            loss_left += buckets[slot, bucket, _WANT_RIGHT]
        for bucket in range(_N_BUCKETS):
            if buckets[slot, bucket, _HEAVIEST] > 0:
                loss_right += buckets[slot, bucket, _WANT_LEFT]
                score = loss_left * loss_right + _NEGLIGIBLE * (loss_left + loss_right) ** 2
                if score > best_score:
                    chosen, go_left = int(buckets[slot, bucket, _NODE]), loss_left <= loss_right
                    best_score = score
                loss_left -= buckets[slot, bucket, _WANT_RIGHT]
                for field in range(_NODE):
                    buckets[slot, bucket, field] = 0
        buckets[slot, _N_BUCKETS, 0] = 0
    return chosen, go_left


@kernel
def _is_sure(lead: int, doubt: int) -> bool:
    return lead > doubt or (lead >= 0 and lead & (2**EXACT_BITS - 1) == 0)


@kernel
def _search(
    forest: np.ndarray,
    size: int,
    base: int,
    bound: int,
    goal: int,
    doubt: int,
    n_refuted: int,
    allowance: int,
    row: int,
    boxes: tuple[np.ndarray, ...],
    masks: np.ndarray,
    words: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    stop: np.ndarray,
) -> tuple[int, int]:
    """Search depth first for a lead of `goal`. The point found is left in the box."""
    box, domain, stack, buckets, touched, steps = scratch
    reset(box, domain, row, boxes)
    depth, start, end, settled, slack = 0, 0, size, base, base + bound - goal
    for _ in range(allowance):
        if stop[0]:
            break
        first = end
        last, added, left_over = restrict(
            forest, start, end, slack, box, domain, masks, words, stack
        )
        is_alive = left_over >= 0
        if is_alive:
            lead = settled + added + lead_at_point(forest, first, last, box, masks)
            if lead >= goal and _is_sure(lead, doubt):
                return BROKEN, n_refuted
            if first == last:
                if n_refuted == 0:
                    return TOO_CLOSE, n_refuted
                is_alive, n_refuted = False, n_refuted - 1
        if is_alive:
            if last - first <= _SHRINKAGE * (end - start):
                start, end, settled, slack = first, last, settled + added, left_over
            # A tree's first test is forced if the goal is out of reach on one side of it.
            at, before = first, depth
            while at < last and is_alive:
                gap = forest[at + 1].best - forest[at + 1 + forest[at + 1].size].best
                if abs(gap) > left_over:
                    step, node = steps[depth], forest[at]
                    step.slot, step.mask, step.cut = node.slot, node.mask, node.cut
                    step.left, step.has_other_side, depth = gap > 0, False, depth + 1
                    is_alive = narrow(step, gap > 0, box, domain, masks, words)
                at += forest[at].size
            if depth == before:
                at, go_left = _choose(forest, first, last, left_over, box, buckets, touched)
                step, node = steps[depth], forest[at]
                step.slot, step.mask, step.cut = node.slot, node.mask, node.cut
                step.left, step.has_other_side, depth = go_left, True, depth + 1
                step.start, step.stop, step.sum, step.slack = start, end, settled, slack
                narrow(step, go_left, box, domain, masks, words)
        if not is_alive:
            while depth > 0 and not steps[depth - 1].has_other_side:
                depth -= 1
            if depth == 0:
                return ROBUST, n_refuted
            step = steps[depth - 1]
            step.left, step.has_other_side = not step.left, False
            start, end, settled, slack = step.start, step.stop, step.sum, step.slack
            reset(box, domain, row, boxes)
            for at in range(depth):
                narrow(steps[at], steps[at].left != 0, box, domain, masks, words)
    return OPEN, n_refuted


@kernel
def search_ensemble(
    nodes: np.ndarray,
    edges: np.ndarray,
    masks: np.ndarray,
    words: np.ndarray,
    scores: tuple[np.ndarray, ...],
    doubt: int,
    features: np.ndarray,
    boxes: tuple[np.ndarray, ...],
    labels: np.ndarray,
    n_refuted: np.ndarray,
    allowance: int,
    stop: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row `allowance` steps against each rival class.

    A row's first `n_refuted` points that are too close to call are passed over.
    """
    roots, outputs, value, error, base = scores
    clean, n_slots = boxes[0], boxes[0].shape[1]
    verdicts, points = np.full(len(labels), OPEN, np.int8), np.empty_like(clean)
    box, domain = np.empty((n_slots, 3)), np.empty(boxes[3].shape[1], np.uint64)
    buckets, touched = np.zeros((n_slots, _N_BUCKETS + 1, 4)), np.empty(n_slots, np.int32)
    local, stack = np.empty(len(nodes), LOCAL), np.empty(len(nodes) + 1, np.int32)
    forest, steps = np.empty(0, LOCAL), np.empty(0, _STEP)
    starts = np.empty(len(roots) + 1, np.int64)
    for row in range(len(labels)):
        if stop[0]:
            break
        reset(box, domain, row, boxes)
        extract(nodes, edges, masks, words, roots, features[row], box, domain, stack, local, starts)
        if len(steps) <= starts[-1]:
            forest, steps = np.empty(2 * _ROOM * starts[-1], LOCAL), np.empty(2 * starts[-1], _STEP)
        own, to_pass, verdict = labels[row], n_refuted[row], ROBUST
        for rival in range(len(base)):
            if rival == own:
                continue
            size, bound = score_leaves(local, starts, outputs, value, error, own, rival, forest)
            start, goal = base[rival] - base[own], int(rival > own)  # the first class wins ties
            if start + bound < goal:
                continue
            scratch = (box, domain, stack, buckets, touched, steps)
            found, to_pass = _search(
                *(forest, size, start, bound, goal, doubt, to_pass, allowance),
                *(row, boxes, masks, words, scratch, stop),
            )
            if found == ROBUST:
                continue
            verdict = found
            if found == OPEN:
                continue
            for slot in range(n_slots):
                moved = box[slot, POINT]
                if found == BROKEN and abs(moved - clean[row, slot]) > 0:  # is this move needed?
                    box[slot, POINT] = clean[row, slot]
                    lead = start + lead_at_point(forest, 0, size, box, masks)
                    if lead < goal or not _is_sure(lead, doubt):
                        box[slot, POINT] = moved
                points[row, slot] = box[slot, POINT]
            break
        verdicts[row] = verdict
    return verdicts, points
