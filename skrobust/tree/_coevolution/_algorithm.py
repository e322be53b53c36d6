"""CoEvoRDT's main loop (Zychowski, Perrault and Mandziuk 2024, Algorithm 1)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skrobust.tree._coevolution._game import Game
from skrobust.tree._coevolution._hall_of_fame import HallOfFame, Mixture
from skrobust.tree._coevolution._nash import equilibrium
from skrobust.tree._coevolution._objectives import Accuracy
from skrobust.tree._coevolution._perturbations import Perturbations
from skrobust.tree._coevolution._trees import Trees
from skrobust.tree._search._genome import n_splits

_NOBODY = np.empty(0, np.intp)
_MAX_BEST_RESPONSES = 3


@dataclass(frozen=True)
class Settings:
    """The parameters of `CoEvoRDTClassifier` that the loop reads, under the same names."""

    n_trees: int
    n_perturbations: int
    switch_every: int
    crossover_probability: float
    mutation_probability: float
    selection_pressure: float
    n_elite: int
    n_top_trees: int
    hall_of_fame: str
    hall_of_fame_size: int | None
    init_depth: tuple[int, int]
    best_responses: bool


class Coevolution:
    """Both populations, as numbers in the game's rosters, and their Halls of Fame."""

    def __init__(
        self,
        objective: Accuracy,
        settings: Settings,
        seeds: list[np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.rng, self.game = settings, rng, Game(objective)
        problem = objective.problem
        self.tree_maker = Trees(problem, settings.init_depth)
        self.perturbation_maker: Perturbations = objective.perturbations
        self.split_penalty = problem.charge / problem.rows.weights.sum()
        drawn = [self.tree_maker.random(rng) for _ in range(settings.n_trees - len(seeds))]
        self.trees = self.game.trees.add([*seeds, *drawn])
        self.perturbations = self.game.perturbations.add(
            [self.perturbation_maker.random(rng) for _ in range(settings.n_perturbations)]
        )
        self.tree_hall = HallOfFame(settings.hall_of_fame, settings.hall_of_fame_size)
        self.perturbation_hall = HallOfFame(settings.hall_of_fame, settings.hall_of_fame_size)
        self.generation = self.generations_without_gain = 0
        self._solve_game()

    def step(self) -> dict[str, Any]:
        """Run one generation of the side whose turn it is, and describe the outcome."""
        trees_turn = self.generation // self.settings.switch_every % 2 == 0
        gained = self._evolve_trees() if trees_turn else self._evolve_perturbations()
        self.generations_without_gain = 0 if gained else self.generations_without_gain + 1
        self.generation += 1
        self._solve_game()
        self._update_halls()
        self.game.keep_only(
            self.tree_hall.strategies(self.trees)[0],
            self.perturbation_hall.strategies(self.perturbations)[0],
        )
        ranked, fitness = self.ranked_trees()
        return {
            "generation": self.generation,
            "population": "trees" if trees_turn else "perturbations",
            "best_fitness": fitness[0],
            "mean_fitness": fitness.mean(),
            "game_value": self.value,
            "best_n_leaves": n_splits(self.game.trees.members[ranked[0]]) + 1,
            "tree_support": len(self.tree_mix.members),
            "perturbation_support": len(self.perturbation_mix.members),
            "hall_of_fame_trees": len(self.tree_hall.entries),
            "hall_of_fame_perturbations": len(self.perturbation_hall.entries),
        }

    def best_trees(self, count: int) -> list[np.ndarray]:
        return self.game.trees[self.ranked_trees()[0][:count]]

    def best_perturbations(self, count: int) -> list[np.ndarray]:
        return self.game.perturbations[self._ranked_perturbations()[:count]]

    def receive(self, genomes: list[np.ndarray], perturbations: list[np.ndarray]) -> None:
        """Add individuals. The next selection brings each population back to its size."""
        self.trees = np.concatenate([self.trees, self.game.trees.add(genomes)])
        added = self.game.perturbations.add(perturbations)
        self.perturbations = np.concatenate([self.perturbations, added])

    def ranked_trees(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct trees and their fitness: fittest first, and then smallest."""
        trees = np.unique(self.trees)
        fitness = self._tree_fitness(trees)
        sizes = np.array([len(genome) for genome in self.game.trees[trees]])
        order = np.lexsort((sizes, -fitness))
        return trees[order], fitness[order]

    def hall_fitness(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitness of the entries of both Halls of Fame, against the other side."""
        trees, tree_weights = self.tree_hall.strategies(_NOBODY)
        perturbations, perturbation_weights = self.perturbation_hall.strategies(_NOBODY)
        if len(trees) == 0:
            return np.empty(0), np.empty(0)
        worst = (tree_weights @ self._against_all_perturbations(trees)).min(axis=1)
        return worst, perturbation_weights @ self._perturbation_fitness(perturbations)

    def _against_all_perturbations(self, trees: np.ndarray) -> np.ndarray:
        perturbations, weights = self.perturbation_hall.strategies(np.unique(self.perturbations))
        return self.game.payoffs(trees, perturbations) @ weights.T

    def _tree_fitness(self, trees: np.ndarray) -> np.ndarray:
        """A tree's worst payoff, less its penalty for size."""
        worst = np.full(len(trees), np.inf)
        if self.settings.best_responses:
            worst = self.game.against_best_response(trees)
        if not (self.settings.best_responses and self.game.objective.best_response_is_worst):
            worst = np.minimum(worst, self._against_all_perturbations(trees).min(axis=1))
        sizes = np.array([n_splits(genome) for genome in self.game.trees[trees]])
        return worst - self.split_penalty * sizes

    def _perturbation_fitness(self, perturbations: np.ndarray) -> np.ndarray:
        """A perturbation's mean harm to the top trees and to the trees' Hall of Fame."""
        top = self.ranked_trees()[0][: self.settings.n_top_trees]
        trees, weights = self.tree_hall.strategies(top)
        return -(weights @ self.game.payoffs(trees, perturbations)).mean(axis=0)

    def _ranked_perturbations(self) -> np.ndarray:
        distinct = np.unique(self.perturbations)
        return distinct[np.argsort(-self._perturbation_fitness(distinct), kind="stable")]

    def _evolve_trees(self) -> bool:
        """Return whether the best fitness rose."""
        offspring = self._offspring(self.game.trees[self.trees], self.tree_maker)
        if self.settings.best_responses:
            members, weights = self.perturbation_mix
            mixture = self.game.perturbations[members]
            reply = self.tree_maker.best_response(
                self.perturbation_maker, mixture, weights, self.rng
            )
            offspring.append(reply)
        pool = np.concatenate([self.trees, self.game.trees.add(offspring)])
        fitness = self._tree_fitness(pool)
        gained = fitness.max() > fitness[: len(self.trees)].max() + 1e-12
        self.trees = pool[self._select(fitness, self.settings.n_trees)]
        return bool(gained)

    def _evolve_perturbations(self) -> bool:
        maker, roster = self.perturbation_maker, self.game.perturbations
        offspring = self._offspring(roster[self.perturbations], maker)
        replies = _NOBODY
        if self.settings.best_responses:
            played = self.tree_mix.members[np.argsort(-self.tree_mix.weights, kind="stable")]
            targets = np.r_[self.ranked_trees()[0][0], played][:_MAX_BEST_RESPONSES]
            replies = roster.add([maker.best_response(tree) for tree in self.game.trees[targets]])
        pool = np.concatenate([self.perturbations, roster.add(offspring)])
        chosen = pool[self._select(self._perturbation_fitness(pool), self.settings.n_perturbations)]
        # A reply harms one tree and would lose on mean harm, so it replaces a tournament winner.
        replies = replies[: max(len(chosen) - self.settings.n_elite, 0)]
        self.perturbations = np.concatenate([chosen[: len(chosen) - len(replies)], replies])
        return False

    def _offspring(
        self, parents: list[np.ndarray], maker: Trees | Perturbations
    ) -> list[np.ndarray]:
        """Cross random pairs, and then mutate some of the parents and children."""
        rng, settings = self.rng, self.settings
        mating = rng.permutation(
            np.flatnonzero(rng.random(len(parents)) < settings.crossover_probability)
        )
        children = [
            child
            for one, other in zip(mating[::2], mating[1::2], strict=False)
            for child in maker.crossover(parents[one], parents[other], rng)
        ]
        pool = parents + children
        mutating = np.flatnonzero(rng.random(len(pool)) < settings.mutation_probability)
        return children + [maker.mutate(pool[position], rng) for position in mutating]

    def _select(self, fitness: np.ndarray, size: int) -> np.ndarray:
        """Keep the elite, and fill up with the winners of binary tournaments."""
        elite = np.argsort(-fitness, kind="stable")[: min(self.settings.n_elite, size)]
        one, other = self.rng.integers(len(fitness), size=(2, size - len(elite)))
        fitter_wins = self.rng.random(len(one)) < self.settings.selection_pressure
        return np.r_[elite, np.where((fitness[one] >= fitness[other]) == fitter_wins, one, other)]

    def _solve_game(self) -> None:
        trees, perturbations = np.unique(self.trees), np.unique(self.perturbations)
        payoff = self.game.payoffs(trees, perturbations)
        row_mix, column_mix = equilibrium(payoff)
        self.value = float(row_mix @ payoff @ column_mix)
        self.tree_mix = Mixture(trees[row_mix > 0], row_mix[row_mix > 0])
        self.perturbation_mix = Mixture(perturbations[column_mix > 0], column_mix[column_mix > 0])

    def _update_halls(self) -> None:
        ranked = self.ranked_trees()[0], self._ranked_perturbations()
        self.tree_hall.add(self.tree_mix, ranked[0])
        self.perturbation_hall.add(self.perturbation_mix, ranked[1])
        halls = self.tree_hall, self.perturbation_hall
        if any(hall.is_overfull for hall in halls):
            for hall, fitness in zip(halls, self.hall_fitness(), strict=True):
                hall.drop_least_fit(fitness)
