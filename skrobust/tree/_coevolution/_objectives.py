"""What the trees maximise. A new objective subclasses `Accuracy`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skrobust._support import seeded_clone
from skrobust.tree._coevolution._payoff_kernels import Genes
from skrobust.tree._coevolution._perturbations import Perturbations
from skrobust.tree._search._genome import errors_of, leaves_of
from skrobust.tree._search._genome_kernels import LABEL, worst_leaves
from skrobust.tree._search._greedy import Growth, grow
from skrobust.tree._search._local_search import SearchSpace
from skrobust.tree._search._rows import BinnedRows, placed_at, weights_of

ORACLE_DEPTH = 4
_MAX_LABELS_PER_CALL = 100_000


class Accuracy:
    """The share of the rows' weight that a tree gets right."""

    # Whether the payoff is a sum over the rows. Each row then has a worst move of its own, and no
    # perturbation does more harm than the best response.
    is_row_wise = True

    def __init__(self, space: SearchSpace, perturbations: Perturbations) -> None:
        self.space, self.perturbations = space, perturbations

    def payoffs(self, genomes: list[np.ndarray], genes: Genes) -> np.ndarray:
        """Score each tree under each perturbation of the game's rows."""
        return self._accuracy(self.perturbations.tally(genomes, genes).errors)

    def row_wise_payoffs(self, genomes: list[np.ndarray], genes: Genes) -> np.ndarray:
        """Score each tree on the game's rows that it gets right under every perturbation."""
        return self._accuracy(weights_of(self._lost_rows(genomes, genes), self.perturbations.rows))

    def against_best_response(self, genome: np.ndarray) -> float:
        """Score a tree on all training rows, each moved into a wrong leaf wherever it can be."""
        rows = self.space.rows
        return 1 - errors_of(genome, rows) / rows.weights.sum()

    def _lost_rows(self, genomes: list[np.ndarray], genes: Genes) -> np.ndarray:
        return self.perturbations.tally(genomes, genes).lost

    def _accuracy(self, errors: np.ndarray) -> np.ndarray:
        return 1 - errors / max(self.perturbations.rows.weights.sum(), 1)


class Regret(Accuracy):
    """Accuracy less that of an oracle which is fitted to the perturbed rows: negated regret."""

    is_row_wise = False

    def __init__(self, space: SearchSpace, perturbations: Perturbations, oracle: Any) -> None:
        super().__init__(space, perturbations)
        self.oracle = oracle
        self._oracle_scores: dict[int, float] = {}

    def payoffs(self, genomes: list[np.ndarray], genes: Genes) -> np.ndarray:
        matrix = genes.matrix[genes.numbers]
        keys = [hash(one.tobytes()) for one in matrix]
        for key, one in zip(keys, matrix, strict=True):
            if key not in self._oracle_scores:
                self._oracle_scores[key] = self._oracle_score(self.perturbations.decode(one))
        return super().payoffs(genomes, genes) - [self._oracle_scores[key] for key in keys]

    def against_best_response(self, genome: np.ndarray) -> float:
        oracle_score = self._oracle_score(self.perturbations.worst_bins(genome))
        return super().against_best_response(genome) - oracle_score

    def _oracle_score(self, bins: np.ndarray) -> float:
        rows = placed_at(self.perturbations.rows, bins)
        if self.oracle is None:
            genome = grow(rows, Growth("gini", ORACLE_DEPTH), np.random.default_rng(0))
            return 1 - errors_of(genome, rows) / rows.weights.sum()
        present = rows.weights > 0
        data = rows.lowest_by_row[present], rows.labels[present]
        weights = rows.weights[present] / self.space.unit
        oracle = seeded_clone(self.oracle)
        return oracle.fit(*data, sample_weight=weights).score(*data, sample_weight=weights)


class Custom(Accuracy):
    """A user's ``metric(y_true, y_pred)``, called once per distinct confusion matrix."""

    is_row_wise = False

    def __init__(
        self,
        space: SearchSpace,
        perturbations: Perturbations,
        metric: Callable[[np.ndarray, np.ndarray], float],
        classes: np.ndarray,
    ) -> None:
        super().__init__(space, perturbations)
        self.metric, self.classes = metric, classes
        self._scores: dict[int, float] = {}

    def payoffs(self, genomes: list[np.ndarray], genes: Genes) -> np.ndarray:
        rows = self.perturbations.rows
        by_perturbation = [
            [self._score(rows, genome[leaves_of(genome, bins), LABEL]) for genome in genomes]
            for bins in map(self.perturbations.decode, genes.matrix[genes.numbers])
        ]
        return np.array(by_perturbation).T

    def against_best_response(self, genome: np.ndarray) -> float:
        rows = self.space.rows
        return self._score(rows, genome[worst_leaves(genome, *rows[:3], rows.labels), LABEL])

    def _score(self, rows: BinnedRows, predicted: np.ndarray) -> float:
        n_classes = len(self.classes)
        confusion = np.bincount(rows.labels * n_classes + predicted, rows.weights, n_classes**2)
        key = hash(confusion.tobytes())
        if key not in self._scores:
            scale = min(1 / self.space.unit, _MAX_LABELS_PER_CALL / confusion.sum())
            cells = np.repeat(np.arange(n_classes**2), np.ceil(confusion * scale).astype(int))
            score = self.metric(self.classes[cells // n_classes], self.classes[cells % n_classes])
            if np.ndim(score) != 0 or not np.isfinite(score):
                raise ValueError(f"objective must return one finite number, got {score!r}.")
            self._scores[key] = float(score)
        return self._scores[key]
