"""The payoff matrix, filled in on demand: only new individuals are ever scored."""

import numpy as np

from skrobust.tree._coevolution._objectives import Accuracy


class Roster:
    """Numbers one side's distinct individuals, and reuses the numbers of those that are gone."""

    def __init__(self) -> None:
        self.members: dict[int, np.ndarray] = {}
        self._numbers: dict[bytes, int] = {}
        self._free: list[int] = []

    def __getitem__(self, numbers: np.ndarray) -> list[np.ndarray]:
        return [self.members[number] for number in numbers.tolist()]

    @property
    def capacity(self) -> int:
        return len(self.members) + len(self._free)

    def add(self, individuals: list[np.ndarray]) -> np.ndarray:
        numbers = []
        for individual in individuals:
            key = individual.tobytes()
            if key not in self._numbers:
                self._numbers[key] = self._free.pop() if self._free else len(self.members)
                self.members[self._numbers[key]] = individual
            numbers.append(self._numbers[key])
        return np.array(numbers, np.intp)

    def keep_only(self, numbers: np.ndarray) -> list[int]:
        """Forget all other individuals, and return their numbers."""
        gone = sorted(self.members.keys() - set(numbers.tolist()))
        for number in gone:
            del self._numbers[self.members.pop(number).tobytes()]
        self._free += gone
        return gone


class Game:
    """Payoffs to the trees, by the numbers of the two rosters."""

    def __init__(self, objective: Accuracy) -> None:
        self.objective = objective
        self.trees, self.perturbations = Roster(), Roster()
        self._known = np.empty((0, 0))
        self._against_best_response: dict[int, float] = {}

    def payoffs(self, trees: np.ndarray, perturbations: np.ndarray) -> np.ndarray:
        lacking = np.subtract((self.trees.capacity, self.perturbations.capacity), self._known.shape)
        if lacking.max() > 0:
            spare = [(0, n + 64 if n > 0 else 0) for n in lacking]
            self._known = np.pad(self._known, spare, constant_values=np.nan)
        rows, columns = np.unique(trees), np.unique(perturbations)
        unknown = np.isnan(self._known[np.ix_(rows, columns)])
        is_new = unknown.all(axis=1)
        self._score(rows[is_new], columns)
        unknown[is_new] = False
        self._score(rows[unknown.any(axis=1)], columns[unknown.any(axis=0)])
        return self._known[np.ix_(trees, perturbations)]

    def against_best_response(self, trees: np.ndarray) -> np.ndarray:
        scores = self._against_best_response
        for number in trees.tolist():
            if number not in scores:
                scores[number] = self.objective.against_best_response(self.trees.members[number])
        return np.array([scores[number] for number in trees.tolist()])

    def keep_only(self, trees: np.ndarray, perturbations: np.ndarray) -> None:
        n_rows, n_columns = self._known.shape
        gone = self.trees.keep_only(trees)
        self._known[[number for number in gone if number < n_rows]] = np.nan
        for number in gone:
            self._against_best_response.pop(number, None)
        gone = self.perturbations.keep_only(perturbations)
        self._known[:, [number for number in gone if number < n_columns]] = np.nan

    def _score(self, trees: np.ndarray, perturbations: np.ndarray) -> None:
        # In slices, so that no kernel call is long enough to hold up Ctrl-C.
        for start in range(0, len(perturbations) if len(trees) else 0, 128):
            some = perturbations[start : start + 128]
            block = self.objective.payoffs(self.trees[trees], self.perturbations[some])
            self._known[np.ix_(trees, some)] = block
