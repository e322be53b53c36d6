"""Decoding perturbations, and scoring many trees on many of them."""

from typing import NamedTuple

import numpy as np

from skrobust._support import kernel
from skrobust.tree._search._bit_kernels import at_most, count_bits
from skrobust.tree._search._genome_kernels import COLUMN, CUT, LEAF


class Codebook(NamedTuple):
    """What the genes of a perturbation, one int32 per row, stand for.

    A gene of 0 or more is a random draw: in each column it picks one of the cell's `levels`, which
    are the bins of points of the row's region. A negative gene is aimed at some tree, and takes the
    row to ``points[-1 - gene]``.
    """

    levels: np.ndarray  # (n_columns, n_rows, n_levels)
    level_of: np.ndarray  # (n_columns, n_draws)
    points: np.ndarray  # (n_points, n_columns)


class Genes(NamedTuple):
    """Some perturbations, without a copy of them: the rows `numbers` of `matrix`."""

    matrix: np.ndarray  # (capacity, n_rows)
    numbers: np.ndarray

    @staticmethod
    def of(matrix: np.ndarray) -> "Genes":
        return Genes(matrix, np.arange(len(matrix)))


class Program(NamedTuple):
    """Trees as their splits, bottom up, over slots that each hold the rows a subtree gets wrong.

    The first slots belong to the leaves, one per label.
    """

    steps: np.ndarray  # (n_splits, 5): column, cut, and the slots left, right and target
    step_starts: np.ndarray  # (n_trees + 1,)
    results: np.ndarray  # (n_trees,): the slot of the root
    is_used: np.ndarray  # (n_columns,)


class Tally(NamedTuple):
    """The working space and the results of `error_matrix`."""

    weight_bits: np.ndarray  # as in `BinnedRows`
    wrong: np.ndarray  # (n_slots, n_words)
    bins: np.ndarray  # (n_columns, n_rows)
    errors: np.ndarray  # (n_trees, n_perturbations): the weight that is wrong
    lost: np.ndarray  # (n_trees, n_words): the rows that are wrong under some perturbation


@kernel
def deal(genes: np.ndarray, deals: np.ndarray, masks: np.ndarray, draws: np.ndarray) -> None:
    """Make new perturbations. Each row of `deals` has a child, two parents and a place in `masks`.

    The child takes its first parent's gene where the mask is set, and else the second's. A negative
    second parent ``-1 - start`` stands for the random genes ``draws[start:]``.
    """
    for number in range(len(deals)):
        child, one, second = genes[deals[number, 0]], genes[deals[number, 1]], deals[number, 2]
        other, mask = (
            genes[second] if second >= 0 else draws[-1 - second :],
            masks[deals[number, 3] :],
        )
        for row in range(len(child)):
            child[row] = other[row] ^ (one[row] ^ other[row]) & mask[row]


@kernel
def decode(codebook: Codebook, genes: np.ndarray, is_used: np.ndarray, bins: np.ndarray) -> None:
    """Write the perturbed bins of the columns that are used."""
    levels, level_of, points = codebook
    for column in range(len(is_used)):
        for row in range(len(genes) if is_used[column] else 0):
            gene = genes[row]
            if gene >= 0:
                bins[column, row] = levels[column, row, level_of[column, np.uint32(gene)]]
            else:
                bins[column, row] = points[-1 - gene, column]


@kernel
def error_matrix(program: Program, genes: Genes, codebook: Codebook, tally: Tally) -> None:
    """Score each tree under each perturbation. A split handles 64 rows at a time."""
    steps, step_starts, results, is_used = program
    weight_bits, wrong, bins, errors, lost = tally
    n_words = wrong.shape[1]
    for perturbation in range(len(genes.numbers)):
        decode(codebook, genes.matrix[genes.numbers[perturbation]], is_used, bins)
        for tree in range(len(results)):
            for step in range(step_starts[tree], step_starts[tree + 1]):
                column, cut = steps[step, 0], steps[step, 1]
                left, right, target = steps[step, 2], steps[step, 3], steps[step, 4]
                for word in range(np.uint64(n_words)):
                    goes_left = at_most(bins, column, word, cut)
                    by_right = wrong[right, word]
                    wrong[target, word] = by_right ^ (goes_left & (by_right ^ wrong[left, word]))
            total, result = 0, results[tree]
            for word in range(n_words):
                lost[tree, word] |= wrong[result, word]
            for place in range(len(weight_bits)):
                for word in range(n_words):
                    total += count_bits(wrong[result, word] & weight_bits[place, word]) << place
            errors[tree, perturbation] = total


@kernel
def fill_program(program: Program, nodes: np.ndarray, starts: np.ndarray, n_classes: int) -> int:
    """Translate the trees ``nodes[starts[t]:starts[t + 1]]``, and return the number of slots."""
    steps, step_starts, results, is_used = program
    stack = np.empty(len(nodes), np.uint32)
    count, n_slots = 0, n_classes
    for tree in range(len(results)):
        top = 0
        for node in range(starts[tree + 1] - 1, starts[tree] - 1, -1):
            if nodes[node, COLUMN] == LEAF:
                stack[top] = nodes[node, CUT]
                top += 1
                continue
            top -= 1
            is_used[nodes[node, COLUMN]] = True
            steps[count, 0], steps[count, 1] = nodes[node, COLUMN], nodes[node, CUT]
            steps[count, 2], steps[count, 3] = stack[top], stack[top - 1]
            steps[count, 4] = stack[top - 1] = n_classes + top - 1
            count, n_slots = count + 1, max(n_slots, n_classes + top)
        step_starts[tree + 1], results[tree] = count, stack[0]
    return n_slots
