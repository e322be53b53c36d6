"""The genetic algorithm of Meta Silvae (Ranzato and Zanella 2021)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from skrobust.tree._search._genome import MAX_NODES, crossover, leaf, replaced, simplified, split
from skrobust.tree._search._genome_kernels import COLUMN, LEAF, subtree_ends
from skrobust.tree._search._rows import BinnedRows
from skrobust.tree._search._stability_kernels import assess

_PRUNING_CHANCE = 0.25


class Individual(NamedTuple):
    genome: np.ndarray
    counts: np.ndarray  # the leaves' clean weight per class
    fitness: float


def fittest(population: list[Individual]) -> Individual:
    return max(population, key=lambda one: (one.fitness, -len(one.genome)))


@dataclass(frozen=True, eq=False)
class Breeder:
    rows: BinnedRows
    accuracy_weight: float
    n_candidates: int
    mutation_probability: float
    max_depth: int
    rng: np.random.Generator

    def individual(self, genome: np.ndarray) -> Individual:
        genome, counts, unstable = assess(simplified(genome, self.max_depth), self.rows)
        total, share = counts.sum(), self.accuracy_weight
        fitness = share * counts.max(axis=1).sum() / total + (1 - share) * (1 - unstable / total)
        return Individual(genome, counts, fitness)

    def next_generation(self, population: list[Individual]) -> list[Individual]:
        """Keep the fittest, and fill up with children of parents drawn by roulette."""
        fitness = np.array([one.fitness for one in population])
        # Fitnesses differ by hundredths, so the wheel is laid out by the lead over the least.
        shares = fitness - fitness.min() + 1e-9
        couples = self.rng.choice(len(shares), (len(shares) - 1, 2), p=shares / shares.sum())
        children = [fittest(population)]
        for one, other in couples:
            genome = crossover(population[one].genome, population[other].genome, self.rng)[0]
            child = self.individual(genome) if len(genome) <= MAX_NODES else population[one]
            mutates = self.rng.random() < self.mutation_probability
            children.append(self._mutated(child) if mutates else child)
        return children

    def _mutated(self, parent: Individual) -> Individual:
        """Walk down towards high entropy. Prune a split on the way, or grow the leaf at the end."""
        genome, ends, rng = parent.genome, subtree_ends(parent.genome), self.rng
        before = np.vstack([np.zeros(parent.counts.shape[1]), parent.counts.cumsum(axis=0)])
        counts = before[ends] - before[:-1]
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        entropy = entr(shares).sum(axis=1) / np.log(shares.shape[1]) + 1e-9
        node = 0
        while genome[node, COLUMN] != LEAF:
            if rng.random() < _PRUNING_CHANCE * (1 - entropy[node]):
                return self.individual(replaced(genome, node, leaf(0)))
            left, right = node + 1, ends[node + 1]
            goes_left = rng.random() * (entropy[left] + entropy[right]) < entropy[left]
            node = left if goes_left else right
        if len(genome) + 2 > MAX_NODES or self.rows.n_cuts[0] == 0:
            return parent
        columns = rng.integers(len(self.rows.n_cuts), size=self.n_candidates)
        cuts, old = rng.integers(self.rows.n_cuts[columns]), genome[node : node + 1]
        other = leaf((old[0, 1] + 1) % shares.shape[1])  # equal leaves would be merged again
        stumps = (split(column, cut, old, other) for column, cut in zip(columns, cuts, strict=True))
        return fittest([self.individual(replaced(genome, node, stump)) for stump in stumps])
