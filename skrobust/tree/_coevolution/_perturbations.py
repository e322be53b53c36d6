"""The attacker's side: perturbations of a sample of the rows, and their operators."""

from copy import copy
from typing import Self

import numpy as np

from skrobust._learning import Grid, TrainingSet
from skrobust._support import ThreadMap
from skrobust.threat import Region
from skrobust.tree._coevolution._payoff_kernels import N_LEVELS, Codebook, decode
from skrobust.tree._search._genome_kernels import COLUMN, CUT, subtree_ends, worst_leaves
from skrobust.tree._search._rows import Rows, padded, reweighted, take_rows

_REDRAWN_SHARE = 0.5


class Perturbations:
    """Makes and decodes perturbations of `rows`: one gene per row (see `Codebook`).

    A perturbation costs four bytes a row, however many columns there are.
    """

    def __init__(
        self, training: TrainingSet, grid: Grid, rows: Rows, n_rows: int, thread_map: ThreadMap
    ) -> None:
        sample = training.subset(slice(n_rows))
        self.rows = take_rows(rows, np.arange(len(sample)))
        region = Region(sample.budget, sample.all_values[sample.index], sample.attacked)
        shares = np.linspace(0, 1, N_LEVELS)
        levels = thread_map(lambda share: padded(grid.bin(region.at(share))), shares)
        no_boxes = np.empty((0, len(grid.feature), 2), np.uint8)
        self.codebook = Codebook(np.stack(levels, axis=-1), self.rows.clean, grid.feature, no_boxes)
        self._box_numbers: dict[bytes, int] = {}

    def reweighted(self, weights: np.ndarray) -> Self:
        """Return an independent copy in which the training rows have other `weights`."""
        other = copy(self)
        other.rows = reweighted(
            self.rows, weights[: len(self.rows.weights)] * (self.rows.weights > 0)
        )
        other._box_numbers = dict(self._box_numbers)
        return other

    def random(self, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(2**31, size=len(self.rows.labels), dtype=np.int32)

    def crossover(
        self, one: np.ndarray, other: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Deal each row's two versions out to two children."""
        swapped = (one ^ other) * (rng.random(len(one), np.float32) < 0.5)
        return [one ^ swapped, other ^ swapped]

    def mutate(self, genes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw new noise for some of the rows."""
        redrawn = rng.random(len(genes), np.float32) < _REDRAWN_SHARE
        return genes ^ (genes ^ self.random(rng)) * redrawn

    def decode(self, genes: np.ndarray, codebook: Codebook | None = None) -> np.ndarray:
        """Return the perturbed bins, of shape (n_columns, n_rows)."""
        bins = np.empty_like(self.codebook.clean)
        decode(codebook or self.codebook, genes, np.arange(len(bins)), bins)
        return bins

    def best_response(self, genome: np.ndarray) -> np.ndarray:
        """Return the perturbation that takes every row it can into a wrong leaf of the tree."""
        return self.adopt(*self._aimed_at(genome))

    def worst_bins(self, genome: np.ndarray) -> np.ndarray:
        """Decode the best response without keeping its boxes."""
        genes, boxes = self._aimed_at(genome)
        return self.decode(genes, self.codebook._replace(boxes=boxes))

    def adopt(self, genes: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """Renumber genes that refer to `boxes`, such as another island's, to refer to ours."""
        aimed = genes < 0
        used, positions = np.unique(-1 - genes[aimed], return_inverse=True)
        known = self._box_numbers
        n_known = len(known)
        numbers = np.array(
            [known.setdefault(boxes[box].tobytes(), len(known)) for box in used], int
        )
        if len(known) > n_known:
            distinct, first = np.unique(numbers, return_index=True)
            added = boxes[used[first[distinct >= n_known]]]
            self.codebook = self.codebook._replace(
                boxes=np.concatenate([self.codebook.boxes, added])
            )
        genes = genes.copy()
        genes[aimed] = -1 - numbers[positions]
        return genes

    def _aimed_at(self, genome: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes = np.empty((len(genome), len(self.rows.n_cuts), 2), np.uint8)
        boxes[0] = 0, 255
        ends = subtree_ends(genome)
        for node in np.flatnonzero(genome[:, COLUMN] >= 0):
            left, right = node + 1, ends[node + 1]
            column, cut = genome[node, COLUMN], genome[node, CUT]
            boxes[left] = boxes[right] = boxes[node]
            boxes[left, column, 1], boxes[right, column, 0] = cut, cut + 1
        return -1 - worst_leaves(genome, *self.rows[:3], self.rows.labels), boxes
