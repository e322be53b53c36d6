"""Hill climbing on a model's own answers."""

from collections.abc import Callable

import numpy as np

from skrobust.attacks._target import Target
from skrobust.threat._budget import Budget
from skrobust.threat._region import Region

CANDIDATES_PER_CALL = 10


class Climb:
    """Each row's most harmful point so far. A row leaves `active` once it is misclassified."""

    def __init__(self, target: Target, start: np.ndarray | None = None) -> None:
        self.target = target
        self.points = (target.region.values if start is None else start).copy()
        self.margins = target.victim.margins(self.points, target.rows, target.labels)
        self.active = np.flatnonzero(~target.is_wrong(self.points))
        self._region = target.region[self.active]

    def attempt(self, vary: Callable[[Region, np.ndarray], np.ndarray]) -> None:
        """Try ``vary(region, points)``, of shape (n_candidates, n_active, n_columns).

        A tie is accepted, which lets the search wander over the flat parts of trees and bins.
        """
        if not len(self.active):
            return
        candidates = vary(self._region, self.points[self.active])
        repeated = np.tile(self.active, len(candidates))
        margins = self.target.victim.margins(
            candidates.reshape(len(repeated), -1),
            self.target.rows[repeated],
            self.target.labels[repeated],
        ).reshape(len(candidates), -1)
        best = margins.argmin(axis=0), np.arange(len(self.active))
        accepted = margins[best] <= self.margins[self.active]
        moved = self.active[accepted]
        self.points[moved] = candidates[best][accepted]
        self.margins[moved] = margins[best][accepted]
        # Only predict decides: its threshold need not be where the scores cross.
        broken = moved[self.target.is_wrong(self.points[moved], moved)]
        if len(broken):
            self.active = np.setdiff1d(self.active, broken, assume_unique=True)
            self._region = self.target.region[self.active]

    def sweep(self, column: int) -> None:
        """Try each of the column's `sweep_values`."""
        choices = sweep_values(self.target.region.budget, column)
        for start in range(0, len(choices), CANDIDATES_PER_CALL):
            self.attempt(_writing(column, choices[start : start + CANDIDATES_PER_CALL]))


def sweep_values(budget: Budget, column: int) -> np.ndarray:
    """Return every choice of an `AnyOf` column, or stand-ins for both ends of a numeric one."""
    return budget.choices.get(column, np.array([-np.inf, np.inf]))


def _writing(column: int, wanted: np.ndarray) -> Callable[[Region, np.ndarray], np.ndarray]:
    def vary(region: Region, points: np.ndarray) -> np.ndarray:
        candidates = np.repeat(points[None], len(wanted), axis=0)
        candidates[..., column] = np.clip(
            wanted[:, None], region.lower[:, column], region.upper[:, column]
        )
        return candidates

    return vary
