"""One side's memory of its good strategies, against which the other side must stay good."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

VARIANTS = ("nash_mixed", "top_k_mixed", "nash_single", "top_k", "best")


class Mixture(NamedTuple):
    """Individuals, by their number in the roster, and the probability of each."""

    members: np.ndarray
    weights: np.ndarray


def _pure(member: int) -> Mixture:
    return Mixture(np.array([member]), np.ones(1))


class HallOfFame:
    """Holds up to `size` mixtures (None: any number). `variant` says what a generation adds."""

    def __init__(self, variant: str, size: int | None) -> None:
        self.variant, self.size = variant, size
        self.entries: list[Mixture] = []

    def add(self, equilibrium: Mixture, ranked: np.ndarray) -> None:
        """Add from this side's equilibrium, or from `ranked`, its distinct members fittest first.

        K is the size of the equilibrium's support, so that the variants differ only in the choice.
        """
        top = np.sort(ranked[: len(equilibrium.members)])
        candidates = {
            "nash_mixed": [equilibrium],
            "top_k_mixed": [Mixture(top, np.full(len(top), 1 / len(top)))],
            "nash_single": map(_pure, equilibrium.members),
            "top_k": map(_pure, top),
            "best": [_pure(ranked[0])],
        }[self.variant]
        distinct = {
            (entry.members.tobytes(), entry.weights.round(9).tobytes()): entry
            for entry in [*self.entries, *candidates]
        }
        self.entries = list(distinct.values()) if self.size != 0 else []

    @property
    def is_overfull(self) -> bool:
        return self.size is not None and len(self.entries) > self.size

    def drop_least_fit(self, fitness: np.ndarray) -> None:
        kept = np.sort(np.argsort(fitness, kind="stable")[::-1][: self.size])
        self.entries = [self.entries[position] for position in kept]

    def strategies(self, population: np.ndarray) -> tuple[np.ndarray, sparse.csr_array]:
        """Return the individuals involved, and weights over them.

        There is a row of weights for each member of `population`, and then one for each entry.
        """
        members = np.concatenate([population, *(entry.members for entry in self.entries)])
        weights = np.concatenate([np.ones(len(population)), *(e.weights for e in self.entries)])
        sizes = [1] * len(population) + [len(entry.members) for entry in self.entries]
        distinct, positions = np.unique(members, return_inverse=True)
        shape = len(sizes), len(distinct)
        return distinct, sparse.csr_array((weights, positions, np.cumsum([0, *sizes])), shape)
