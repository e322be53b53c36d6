"""Islands: runs of CoEvoRDT on samples of the rows, which trade their best individuals."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from skrobust.tree._coevolution._algorithm import Coevolution, Settings
from skrobust.tree._coevolution._nash import equilibrium
from skrobust.tree._coevolution._objectives import Accuracy
from skrobust.tree._coevolution._perturbations import Perturbations
from skrobust.tree._search._local_search import Problem, Walk, plan_steps
from skrobust.tree._search._rows import reweighted
from skrobust.tree._search._seeds import greedy_seed

_COLUMN_SHARE = 0.5
_PRESSURE = 1.5
_LEAST_STEPS = 15


class Migrants(NamedTuple):
    genomes: list[np.ndarray]
    perturbations: list[np.ndarray]
    boxes: np.ndarray  # what the perturbations' genes refer to


@dataclass(eq=False)
class Island:
    """Between epochs an island lets go of the training rows, so that it is cheap to send."""

    weights: np.ndarray
    perturbations: Perturbations
    settings: Settings
    criterion: str
    effort: float
    n_migrants: int
    rng: np.random.Generator
    best: np.ndarray = field(init=False)
    emigrants: Migrants = field(init=False)
    _coevolution: Coevolution = field(init=False)

    def run_epoch(self, whole: Problem, arrivals: Migrants | None, n_generations: int) -> Self:
        """Take in the migrants, or found the island if there are none, and evolve."""
        problem = replace(whole, rows=reweighted(whole.rows, self.weights))
        if arrivals is None:
            objective = Accuracy(problem, self.perturbations)
            self._coevolution = Coevolution(
                objective, self.settings, self._seeds(problem), self.rng
            )
        else:
            self._coevolution.game.objective.problem = problem
            self._coevolution.receive(arrivals.genomes, _adopted(self.perturbations, arrivals))
        coevolution = self._coevolution
        for _ in range(n_generations):
            coevolution.step()
        self.best = coevolution.best_trees(1)[0]
        self.emigrants = Migrants(
            coevolution.best_trees(self.n_migrants),
            coevolution.best_perturbations(self.n_migrants),
            self.perturbations.codebook.boxes,
        )
        del coevolution.game.objective.problem
        return self

    def _seeds(self, problem: Problem) -> list[np.ndarray]:
        seed = greedy_seed(problem, self.criterion, _COLUMN_SHARE, self.rng)
        if not self.effort:
            return [seed]
        walk = Walk(problem, seed, _PRESSURE, self.rng)
        n_steps, work = plan_steps(self.effort * problem.default_work(), _LEAST_STEPS)
        for step in range(n_steps):
            walk.step(step / n_steps, work)
        return [seed, walk.genome]


def _adopted(perturbations: Perturbations, migrants: Migrants) -> list[np.ndarray]:
    return [perturbations.adopt(genes, migrants.boxes) for genes in migrants.perturbations]


def nash_votes(
    islands: list[Island], whole: Problem, perturbations: Perturbations, share: float
) -> np.ndarray:
    """Solve the game between the islands' best trees and the worst case of each of them.

    The forest chooses only a `share` of its mixture. The rest is uniform.
    """
    genomes = [island.best for island in islands]
    attacks = [perturbations.best_response(genome) for genome in genomes]
    attacks += [genes for island in islands for genes in _adopted(perturbations, island.emigrants)]
    payoff = Accuracy(whole, perturbations).payoffs(genomes, attacks)
    chosen = equilibrium(share * payoff + (1 - share) * payoff.mean(axis=0))[0]
    return share * chosen + (1 - share) / len(genomes)
