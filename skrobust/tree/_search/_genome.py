"""Genomes: the int32 arrays that stand for trees during a search.

A genome lists the nodes in preorder, so that a subtree is a slice. A split is ``(column, cut)`` of
the `Grid`, and a leaf is ``(LEAF, label)``. Genomes are never changed in place.
"""

import numpy as np

from skrobust.tree._search._genome_kernels import LEAF, subtree_ends, worst_leaves

MAX_NODES = 2047
NO_DEPTH_LIMIT = 2**20


def leaf(label: int) -> np.ndarray:
    return np.array([[LEAF, label]], np.int32)


def split(column: int, cut: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.concatenate([np.array([[column, cut]], np.int32), left, right])


def n_splits(genome: np.ndarray) -> int:
    return len(genome) // 2


def subtree(genome: np.ndarray, node: int) -> np.ndarray:
    return genome[node : subtree_ends(genome)[node]]


def replaced(genome: np.ndarray, node: int, new: np.ndarray) -> np.ndarray:
    return np.concatenate([genome[:node], new, genome[subtree_ends(genome)[node] :]])


def leaves_of(genome: np.ndarray, bins: np.ndarray) -> np.ndarray:
    """Return the leaf of each of the binned points."""
    return worst_leaves(genome, bins, bins, bins, np.zeros(bins.shape[1], np.int32))


def crossover(one: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Exchange a random subtree of each parent."""
    here, there = int(rng.integers(len(one))), int(rng.integers(len(other)))
    return [replaced(one, here, subtree(other, there)), replaced(other, there, subtree(one, here))]
