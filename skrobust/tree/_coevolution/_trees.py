"""The defender's side: random trees and their operators."""

import numpy as np

from skrobust.tree._coevolution._perturbations import Perturbations
from skrobust.tree._search._genome import MAX_NODES, crossover, leaf, replaced
from skrobust.tree._search._genome_kernels import COLUMN, LEAF, simplified
from skrobust.tree._search._greedy import Growth, grow
from skrobust.tree._search._local_search import Problem
from skrobust.tree._search._rows import placed_at

_EARLY_LEAF_CHANCE = 0.4


class Trees:
    """Makes genomes without dead branches, within the limits on depth and size."""

    def __init__(self, problem: Problem, init_depth: tuple[int, int]) -> None:
        self.n_cuts, self.n_classes = problem.rows.n_cuts.tolist(), len(problem.rows.others)
        self.max_depth, self.init_depth = problem.max_depth, init_depth
        self.charge = problem.charge

    def random(self, rng: np.random.Generator) -> np.ndarray:
        depth = int(rng.integers(self.init_depth[0], self.init_depth[1] + 1))
        return self._valid(self._random_subtree(depth, rng), leaf(0))

    def crossover(
        self, one: np.ndarray, other: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        return [self._valid(child, one) for child in crossover(one, other, rng)]

    def mutate(self, genome: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Replace a subtree by a random one, prune it, or change what one node holds."""
        node, kind, detail = (rng.random(3) * (len(genome), 3, 2)).astype(int)
        if kind < 2:
            depth = 0 if kind else 1 + detail
            return self._valid(replaced(genome, node, self._random_subtree(depth, rng)), genome)
        child, column = genome.copy(), genome[node, COLUMN]
        if column == LEAF:
            child[node] = self._random_node(True, rng)
        else:
            child[node] = self._random_node(False, rng, column if detail else None)
        return self._valid(child, genome)

    def best_response(
        self,
        perturbations: Perturbations,
        mixture: list[np.ndarray],
        weights: np.ndarray,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Grow a greedy tree on rows that are each drawn from a mixture of perturbations."""
        members = np.stack(mixture)
        drawn = rng.choice(len(members), size=(members.shape[1],), p=weights)
        bins = perturbations.decode(members[drawn, np.arange(len(drawn))])
        depth = min(int(rng.integers(2, 6)), self.max_depth)
        growth = Growth("gini", depth, min_gain=self.charge, column_share=min(64 / len(bins), 1))
        return grow(placed_at(perturbations.rows, bins), growth, rng)

    def _valid(self, genome: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        genome = simplified(genome, self.max_depth)
        return genome if len(genome) <= MAX_NODES else fallback

    def _random_node(
        self, is_leaf: bool, rng: np.random.Generator, column: int | None = None
    ) -> tuple[int, int]:
        if is_leaf:
            return LEAF, int(rng.random() * self.n_classes)
        column = int(rng.random() * len(self.n_cuts)) if column is None else column
        return column, int(rng.random() * self.n_cuts[column])

    def _random_subtree(self, depth: int, rng: np.random.Generator) -> np.ndarray:
        """Draw a tree in which one random path has the full `depth`, and others may end early."""
        nodes, stack = [], [(depth if self.n_cuts[0] else 0, True)]
        while stack:
            remaining, is_spine = stack.pop()
            is_leaf = remaining == 0 or (not is_spine and rng.random() < _EARLY_LEAF_CHANCE)
            nodes.append(self._random_node(is_leaf, rng))
            if not is_leaf:
                spine_goes_left = rng.random() < 0.5
                stack += [(remaining - 1, is_spine and spine_goes_left == side) for side in (0, 1)]
        return np.array(nodes, np.int32)
