"""Genomes: the int32 arrays that stand for trees during a search.

A genome lists the nodes in preorder, so that a subtree is a slice. A split is ``(column, cut)`` of
the `Grid`, and a leaf is ``(LEAF, label)``. Genomes are never changed in place.
"""

import numpy as np

from skrobust.tree._search._genome_kernels import (
    LEAF,
    splice,
    subtree_ends,
    worst_leaves,
    wrong_rows,
)
from skrobust.tree._search._rows import BinnedRows, weights_of

MAX_NODES = 2047
NO_DEPTH_LIMIT = 2**20


def leaf(label: int) -> np.ndarray:
    return np.array([[LEAF, label]], np.int32)


def split(column: int, cut: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([np.array([[column, cut]], np.int32), left, right])


def n_splits(genome: np.ndarray) -> int:
    return len(genome) // 2


def concatenated(genomes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return all nodes, and the starts: tree ``t`` is ``nodes[starts[t]:starts[t + 1]]``."""
    return np.concatenate(genomes), np.cumsum([0, *map(len, genomes)])


def subtree(genome: np.ndarray, node: int) -> np.ndarray:
    return genome[node : subtree_ends(genome)[node]]


def replaced(genome: np.ndarray, node: int, new: np.ndarray) -> np.ndarray:
    return np.concatenate([genome[:node], new, genome[subtree_ends(genome)[node] :]])


def simplified(genome: np.ndarray, max_depth: int) -> np.ndarray:
    """Drop branches that no row can take, and splits between equal leaves.

    The bitset formula of `wrong_rows` is exact only without dead branches. A split at `max_depth`
    becomes its first leaf.
    """
    result, starts = np.empty_like(genome), np.zeros(2, np.intp)
    splice(genome, np.array([[[0, len(genome)]]], np.intp), max_depth, result, starts)
    return result[: starts[1]]


def errors_of(genome: np.ndarray, rows: BinnedRows) -> int:
    """Return the weight of the rows that the attacker wins."""
    return int(weights_of(wrong_rows(genome, rows), rows))


def leaves_of(genome: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Return the leaf of each of the binned points."""
    return worst_leaves(genome, bins, bins, bins, np.zeros(bins.shape[1], np.int32))


def crossover(one: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Exchange a random subtree of each parent."""
    here, there = int(rng.random() * len(one)), int(rng.random() * len(other))
    return [replaced(one, here, subtree(other, there)), replaced(other, there, subtree(one, here))]
