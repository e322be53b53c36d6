"""A model, a region and a goal: the question that proofs and attacks answer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from skrobust._table import ReferenceLike, TableLike
from skrobust._victim import Victim
from skrobust.certify._goal import Goal
from skrobust.certify._inputs import read_threat
from skrobust.threat import Budget, Region, ThreatLike


@dataclass(frozen=True, eq=False)
class Problem:
    """Can each row of the victim's table be moved, within its region, out of its class?

    Attributes
    ----------
    victim : Victim
    region : Region
        One row for each of ``victim.table``.
    labels : ndarray of int
        The class that each row is to keep, as a position in ``victim.classes``. A label that the
        model has never seen is -1: such a row is wrong wherever it goes.
    """

    victim: Victim
    region: Region
    labels: np.ndarray

    @classmethod
    def of(
        cls,
        model: Any,
        X: TableLike,
        y: ArrayLike | None,
        threat: ThreatLike | Budget,
        reference: ReferenceLike = None,
        threshold: float | None = None,
    ) -> Self:
        """Read the arguments of a public call. Without `y`, rows are to keep the model's answer."""
        budget, table = read_threat(threat, reference, X)
        victim = (
            Victim.of(model, table) if threshold is None else Victim.of(model, table, threshold)
        )
        labels = victim.predicted if y is None else victim.labels(y)
        given = victim.classes[labels] if y is None else np.ravel(y)
        return cls(
            victim, Region(budget, table.values, budget.attacked(given, victim.classes)), labels
        )

    @property
    def goal(self) -> Goal:
        """The model's decision rule, as inequalities on its raw scores."""
        return Goal.of(len(self.victim.classes), self.victim.cutoff)
