"""Decide a problem row by row."""

from typing import NamedTuple

import numpy as np

from skrobust._support import Clock
from skrobust.certify._certify import certify
from skrobust.certify._problem import Problem


class Proof(NamedTuple):
    """Per row: the verdict, an encoded counterexample or the clean row, and why it is undecided."""

    robust: np.ndarray
    broken: np.ndarray
    points: np.ndarray
    reasons: np.ndarray

    @property
    def undecided(self) -> np.ndarray:
        return ~(self.robust | self.broken)


def prove(problem: Problem, clock: Clock, n_jobs: int | None = None, verbose: int = 0) -> Proof:
    """Prove or refute each row."""
    victim = problem.victim
    y = np.where(problem.labels < 0, (victim.predicted + 1) % len(victim.classes), problem.labels)
    found = certify(
        victim.model,
        victim.table.source,
        victim.classes[y],
        problem.region.budget,
        time_limit=clock.time_limit,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    points = np.array(victim.table.schema.encode(found.X_adv), order="C")
    return Proof(found.robust, found.broken, points, np.where(found.undecided, "time ran out", ""))
