"""Simulated annealing on the exact worst-case error, with exactly optimised splits as moves.

A move picks a node, and only the rows at stake there matter: those that reach it and that no other
leaf gets wrong. It replaces the node's subtree by one piece, or by two pieces under the best split
among a few neighbouring columns. A piece is a part of the old subtree (a node number) or a new leaf
(``-1 - label``). That covers relabelling, pruning, re-splitting, and inserting a rule.
"""

from typing import Any

import numpy as np

from skrobust._support import kernel
from skrobust.tree._search._bit_kernels import at_most, list_rows, prefetch, random_below, weight_of
from skrobust.tree._search._genome_kernels import COLUMN, CUT, LEAF, node_depths, subtree_ends
from skrobust.tree._search._rows import WORD, Rows

SLOT = 2  # the genome's extra field: where the node's bitsets are. A leaf's slot is its label.
WRONG, CAN_LEFT, CAN_RIGHT = range(3)
NO_PIECE = -(2**30)
_LANES = 32
_WORK_PER_MOVE = 600
_wide: Any = np.int64  # with one integer type, numba compiles each callee once


@kernel
def anneal(
    genome: np.ndarray,
    rows: Rows,
    charge: float,
    temperature: float,
    work: float,
    max_depth: int,
    max_nodes: int,
    seed: int,
) -> np.ndarray:
    """Return the genome of least ``errors + charge * n_splits`` that the walk has seen.

    The temperature falls to zero as `work`, counted in histogram updates, is spent.
    """
    n_classes, n_words = rows.others.shape
    n_columns, weight_bits = len(rows.n_cuts), rows.weight_bits
    state = np.full(1, seed, np.uint64)
    sets = np.empty((n_classes + max(max_nodes, len(genome)) // 2 + 2, 3, n_words), np.uint64)
    tree = _with_sets(genome, rows, sets)
    ends, depths = subtree_ends(tree), node_depths(tree)
    at_stake, scratch = np.empty(n_words, np.uint64), np.empty(n_words, np.uint64)
    listed, histogram = np.empty(n_words * WORD, np.uint32), np.zeros((257, _LANES), np.int32)
    path = np.empty(len(sets), np.int32)
    best, excess, spent = tree, 0.0, 0.0
    while spent < work:
        node = random_below(state, len(tree))
        depth = _descend(tree, ends, sets, weight_bits, node, at_stake, path)
        spent += _WORK_PER_MOVE + (depth + 8 + 2 * len(weight_bits)) * n_words / 2
        for word in range(n_words):
            scratch[word] = at_stake[word] & sets[tree[node, SLOT], WRONG, word]
        old_errors = weight_of(scratch, weight_bits)
        left, right = _draw_pieces(tree, ends, node, rows.labels, scratch, at_stake, state)
        new_size = 0 if right == NO_PIECE else 1 + _size(ends, right)
        growth = new_size + _size(ends, left) - (ends[node] - node)
        heat = temperature * (1 - spent / work)
        allowed = old_errors - charge * (growth // 2)
        allowed -= heat * np.log((random_below(state, 2**30) + 0.5) / 2**30)
        if allowed < 0 or (growth > 0 and len(tree) + growth > max_nodes):
            continue
        if (left == node or right == node or growth > 0) and (
            depths[node : ends[node]].max() >= max_depth
        ):
            continue
        wrong_left = sets[_slot(tree, left), WRONG]
        column = cut = 0
        if right == NO_PIECE:
            for word in range(n_words):
                scratch[word] = at_stake[word] & wrong_left[word]
            errors = weight_of(scratch, weight_bits)
        else:
            width = min(_LANES if random_below(state, 4) else 1, n_columns)
            first = random_below(state, n_columns + width - 1) - width + 1
            if width == 1 and tree[node, COLUMN] != LEAF and random_below(state, 2):
                first = tree[node, COLUMN]
            first = min(max(first, 0), n_columns - width)
            wrong_right = sets[_slot(tree, right), WRONG]
            errors, column, cut, cost = _best_cut(
                rows,
                at_stake,
                wrong_left,
                wrong_right,
                first,
                width,
                scratch,
                listed,
                histogram,
                state,
            )
            spent += cost
        unchanged = growth == 0 and right == NO_PIECE and _slot(tree, left) == tree[node, SLOT]
        if errors > allowed or unchanged:
            continue
        tree = _rebuilt(tree, ends, node, left, right, column, cut, rows, sets)
        ends, depths = subtree_ends(tree), node_depths(tree)
        for level in range(depth - 1, -1, -1):
            _combine(tree, ends, sets, path[level])
        spent += _WORK_PER_MOVE + 4 * len(tree) + (depth + 8) * n_words
        excess += errors - old_errors + charge * (growth // 2)
        if excess < -1e-6 or (excess < 1e-6 and len(tree) < len(best)):
            best, excess = tree, 0.0
    return best[:, :SLOT].copy()


@kernel
def _size(ends: np.ndarray, piece: int) -> int:
    return 1 if piece < 0 else ends[piece] - piece


@kernel
def _slot(tree: np.ndarray, piece: int) -> int:
    return -1 - piece if piece < 0 else tree[piece, SLOT]


@kernel
def _with_sets(genome: np.ndarray, rows: Rows, sets: np.ndarray) -> np.ndarray:
    tree = np.empty((len(genome), 3), np.int32)
    ends, free = subtree_ends(genome), len(rows.others)
    for label in range(free):
        for word in range(sets.shape[2]):
            sets[label, WRONG, word] = rows.others[label, word]
    for node in range(len(genome) - 1, -1, -1):
        tree[node, COLUMN], tree[node, CUT] = genome[node, COLUMN], genome[node, CUT]
        tree[node, SLOT] = genome[node, CUT] if genome[node, COLUMN] == LEAF else free
        if genome[node, COLUMN] != LEAF:
            _set_split(tree, ends, sets, node, rows)
            free += 1
    return tree


@kernel
def _set_split(tree: np.ndarray, ends: np.ndarray, sets: np.ndarray, node: int, rows: Rows) -> None:
    column, cut, slot = tree[node, COLUMN], tree[node, CUT], tree[node, SLOT]
    lowest, highest = rows.lowest, rows.highest
    for word in range(sets.shape[2]):
        sets[slot, CAN_LEFT, word] = at_most(lowest, column, word, cut)
        sets[slot, CAN_RIGHT, word] = ~at_most(highest, column, word, cut)
    _combine(tree, ends, sets, node)


@kernel
def _combine(tree: np.ndarray, ends: np.ndarray, sets: np.ndarray, node: int) -> None:
    slot, left, right = tree[node, SLOT], tree[node + 1, SLOT], tree[ends[node + 1], SLOT]
    for word in range(sets.shape[2]):
        by_left = sets[left, WRONG, word] & sets[slot, CAN_LEFT, word]
        sets[slot, WRONG, word] = by_left | (sets[right, WRONG, word] & sets[slot, CAN_RIGHT, word])


@kernel
def _descend(
    tree: np.ndarray,
    ends: np.ndarray,
    sets: np.ndarray,
    weight_bits: np.ndarray,
    node: int,
    at_stake: np.ndarray,
    path: np.ndarray,
) -> int:
    """Fill in the rows at stake at `node` and the splits above it; return its depth."""
    at_stake[:] = 0
    for place in range(len(weight_bits)):
        for word in range(len(at_stake)):
            at_stake[word] |= weight_bits[place, word]
    current = depth = 0
    while current != node:
        path[depth], slot = current, tree[current, SLOT]
        current, other, way, other_way = (
            current + 1,
            _wide(ends[current + 1]),
            CAN_LEFT,
            CAN_RIGHT,
        )
        if node >= other:
            current, other, way, other_way = other, current, other_way, way
        other = tree[other, SLOT]
        for word in range(len(at_stake)):
            lost = sets[slot, other_way, word] & sets[other, WRONG, word]
            at_stake[word] &= sets[slot, way, word] & ~lost
        depth += 1
    return depth


@kernel
def _leaf_for(members: np.ndarray, labels: np.ndarray, state: np.ndarray) -> int:
    """Return a leaf with the label of one of the rows in `members`, whose order is random."""
    start = random_below(state, len(members) * WORD)
    for step in range(len(members) + 1):
        word = (start // WORD + step) % len(members)
        if members[word]:
            for bit in range(start % WORD if step == 0 else 0, WORD):
                if members[word] >> np.uint64(bit) & np.uint64(1):
                    return -1 - labels[word * WORD + bit]
    return -1


@kernel
def _draw_pieces(
    tree: np.ndarray,
    ends: np.ndarray,
    node: int,
    labels: np.ndarray,
    wrong: np.ndarray,
    at_stake: np.ndarray,
    state: np.ndarray,
) -> tuple[int, int]:
    """Choose the kind of move, as the pieces that will stand at `node`."""
    new_leaf, kind = _leaf_for(wrong, labels, state), random_below(state, 10)
    one, other = _wide(node), new_leaf  # insert a rule, unless a case below applies
    if kind == 0:
        return new_leaf, NO_PIECE
    if tree[node, COLUMN] == LEAF:
        if kind == 1:
            one = _leaf_for(at_stake, labels, state)
    else:
        left, right = node + 1, _wide(ends[node + 1])
        child = left if random_below(state, 2) else right
        if kind <= 2:
            return child, NO_PIECE
        if kind <= 4:
            return left, right
        if kind == 5:
            return right, left
        if kind == 6:
            one = child
    return (one, other) if random_below(state, 2) else (other, one)


@kernel
def _best_cut(
    rows: Rows,
    at_stake: np.ndarray,
    wrong_left: np.ndarray,
    wrong_right: np.ndarray,
    first: int,
    width: int,
    scratch: np.ndarray,
    listed: np.ndarray,
    histogram: np.ndarray,
    state: np.ndarray,
) -> tuple[int, int, int, float]:
    """Return the least errors over `width` columns, their column and cut, and the work it took."""
    weights, n_cuts, counts = rows.weights, rows.n_cuts, histogram.ravel()
    for word in range(len(scratch)):
        scratch[word] = at_stake[word] & wrong_right[word]
    errors_all_right = weight_of(scratch, rows.weight_bits)
    n_listed = 0
    for sign in (1, -1):
        # As the cut rises, a row is lost once it can go left, or saved once it cannot go right.
        bins = (rows.lowest_by_row if sign == 1 else rows.highest_by_row).ravel()
        for word in range(len(scratch)):
            only = wrong_left[word] if sign == 1 else wrong_right[word]
            scratch[word] = at_stake[word] & only & (wrong_left[word] ^ wrong_right[word])
        count = list_rows(scratch, listed)
        n_listed += count
        for position in range(count):
            upcoming = listed[min(position + 8, count - 1)] * len(n_cuts) + first
            prefetch(bins, upcoming)
            prefetch(bins, upcoming + width - 1)
            row = listed[position]
            weight, start = np.int32(sign * weights[row]), np.uint64(row * len(n_cuts) + first)
            for lane in range(np.uint64(width)):
                counts[bins[start + lane] * np.uint64(_LANES) + lane] += weight
    most_cuts = n_cuts[first : first + width].max()
    least = histogram[256]
    least[:] = 2**31 - 1
    for cut in range(most_cuts):
        for lane in range(_LANES):
            running = histogram[cut, lane]
            histogram[cut + 1, lane] += running
            least[lane] = min(least[lane], running)
    best_lane = offset = random_below(state, width)
    for step in range(width):
        if least[(offset + step) % width] < least[best_lane]:
            best_lane = (offset + step) % width
    best, best_cut, n_tied = 2**40, 0, 0
    for cut in range(n_cuts[first + best_lane]):
        errors = errors_all_right + histogram[cut, best_lane]
        if errors <= best:
            n_tied = n_tied + 1 if errors == best else 1
            if n_tied == 1 or random_below(state, n_tied) == 0:
                best, best_cut = errors, cut
    histogram[: most_cuts + 1] = 0
    return best, first + best_lane, best_cut, n_listed * (width + 4.0) + 10 * most_cuts


@kernel
def _rebuilt(
    tree: np.ndarray,
    ends: np.ndarray,
    node: int,
    left: int,
    right: int,
    column: int,
    cut: int,
    rows: Rows,
    sets: np.ndarray,
) -> np.ndarray:
    """Return a copy of the tree with the pieces at `node`, and fill in the new split's bitsets."""
    result = np.empty((len(tree) + 2, 3), np.int32)
    size = 0
    for part in range(4):
        piece = left if part == 1 else right
        start, stop = (0, node) if part == 0 else (_wide(ends[node]), len(tree))
        if part == 1 and right != NO_PIECE:
            result[size, COLUMN], result[size, CUT], result[size, SLOT] = column, cut, 0
            size += 1
        if part == 1 or part == 2:
            start, stop = (piece, _wide(ends[piece])) if piece >= 0 else (0, 0)
            if NO_PIECE < piece < 0:
                result[size, COLUMN], result[size, CUT], result[size, SLOT] = (
                    LEAF,
                    -1 - piece,
                    -1 - piece,
                )
                size += 1
        for source in range(start, stop):
            for field in range(3):
                result[size, field] = tree[source, field]
            size += 1
    result = result[:size]
    if right != NO_PIECE:
        taken = np.zeros(len(sets), np.bool_)
        for other in range(size):
            taken[result[other, SLOT]] = True
        free = len(rows.others)
        while taken[free]:
            free += 1
        result[node, SLOT] = free
        _set_split(result, subtree_ends(result), sets, node, rows)
    return result
