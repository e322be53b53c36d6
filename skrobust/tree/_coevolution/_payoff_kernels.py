"""Decoding perturbations, and scoring many trees on many of them."""

from typing import NamedTuple

import numpy as np

from skrobust._support import kernel
from skrobust.tree._search._bit_kernels import at_most, count_bits
from skrobust.tree._search._genome_kernels import COLUMN, CUT, LEAF

LEVEL_BITS = 4
N_LEVELS = 2**LEVEL_BITS


class Codebook(NamedTuple):
    """What the genes of a perturbation, one int32 per row, stand for.

    A gene of 0 or more seeds the row's noise: in each feature it picks one of `levels`, the bins of
    evenly spaced points of the row's region. A negative gene ``-1 - box`` moves the row the least
    way into one of `boxes`, each the region of some tree's leaf.
    """

    levels: np.ndarray  # (n_columns, n_rows, N_LEVELS)
    clean: np.ndarray  # (n_columns, n_rows)
    feature: np.ndarray  # (n_columns,)
    boxes: np.ndarray  # (n_boxes, n_columns, 2): the first and the last bin


@kernel
def decode(codebook: Codebook, genes: np.ndarray, columns: np.ndarray, bins: np.ndarray) -> None:
    """Write the perturbed bins of `columns`. Noise is a hash, so nothing else need be generated."""
    levels, clean, boxes = codebook.levels, codebook.clean, codebook.boxes
    for column in columns:
        salt = np.uint64(codebook.feature[column] + 1) * np.uint64(0x9E3779B97F4A7C15)
        for row in range(len(genes)):
            gene = genes[row]
            if gene >= 0:
                noise = (np.uint64(gene) + salt) * np.uint64(0xBF58476D1CE4E5B9)
                noise = (noise ^ (noise >> np.uint64(29))) * np.uint64(0x94D049BB133111EB)
                bins[column, row] = levels[column, row, noise >> np.uint64(64 - LEVEL_BITS)]
            else:
                first, last = boxes[-1 - gene, column, 0], boxes[-1 - gene, column, 1]
                bins[column, row] = min(max(clean[column, row], first), last)


@kernel
def error_matrix(
    nodes: np.ndarray,
    starts: np.ndarray,
    genes: np.ndarray,
    codebook: Codebook,
    others: np.ndarray,
    weight_bits: np.ndarray,
) -> np.ndarray:
    """Return the weight that each tree gets wrong under each perturbation.

    Tree ``t`` is ``nodes[starts[t]:starts[t + 1]]``. Each split handles 64 rows at a time.
    """
    n_classes, n_words = others.shape
    steps, step_starts, results, n_slots = _compile(nodes, starts, n_classes)
    is_used = np.zeros(len(codebook.feature), np.bool_)
    for step in steps:
        is_used[step[0]] = True
    columns = np.flatnonzero(is_used)
    wrong = np.empty((n_slots, n_words), np.uint64)
    for label in range(n_classes):
        for word in range(n_words):
            wrong[label, word] = others[label, word]
    bins = np.empty_like(codebook.clean)
    errors = np.empty((len(genes), len(results)))
    for perturbation in range(len(genes)):
        decode(codebook, genes[perturbation], columns, bins)
        for tree, result in enumerate(results):
            for step in range(step_starts[tree], step_starts[tree + 1]):
                column, cut = steps[step, 0], steps[step, 1]
                left, right, target = steps[step, 2], steps[step, 3], steps[step, 4]
                for word in range(np.uint64(n_words)):
                    goes_left = at_most(bins, column, word, cut)
                    by_right = wrong[right, word]
                    wrong[target, word] = by_right ^ (goes_left & (by_right ^ wrong[left, word]))
            total = 0
            for place in range(len(weight_bits)):
                for word in range(n_words):
                    total += count_bits(wrong[result, word] & weight_bits[place, word]) << place
            errors[perturbation, tree] = total
    return errors.T


@kernel
def _compile(
    nodes: np.ndarray, starts: np.ndarray, n_classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """List the splits bottom up as ``(column, cut, left, right, target)`` over bitset slots.

    The first slots are the leaves' labels. Also return where each tree's steps start, the slot of
    its result, and the number of slots.
    """
    steps, stack = np.empty((len(nodes) // 2, 5), np.uint32), np.empty(len(nodes), np.uint32)
    step_starts, results = np.zeros(len(starts), np.uint64), np.empty(len(starts) - 1, np.uint32)
    count, n_slots = 0, n_classes
    for tree in range(len(results)):
        top = 0
        for node in range(starts[tree + 1] - 1, starts[tree] - 1, -1):
            if nodes[node, COLUMN] == LEAF:
                stack[top] = nodes[node, CUT]
                top += 1
                continue
            top -= 1
            steps[count, 0], steps[count, 1] = nodes[node, COLUMN], nodes[node, CUT]
            steps[count, 2], steps[count, 3] = stack[top], stack[top - 1]
            steps[count, 4] = stack[top - 1] = n_classes + top - 1
            count, n_slots = count + 1, max(n_slots, n_classes + top)
        step_starts[tree + 1], results[tree] = count, stack[0]
    return steps[:count], step_starts, results, n_slots
