"""See through a `DerivedColumns` step, by making its formulas a part of the threat."""

import copy
from collections.abc import Callable

import numpy as np

from skrobust._table import Table
from skrobust._victim import Victim, defined_by
from skrobust.certify._prover import Batch, Decision
from skrobust.certify._solver._base import Aim, Push, Solver
from skrobust.threat import Region


def starts_with_formulas(victim: Victim) -> bool:
    """Tell whether every way through the model begins with the same `DerivedColumns`."""
    firsts = [branch.steps[0] if branch.steps else None for branch in victim.branches]
    return all(
        defined_by(step, "transform") == "skrobust.DerivedColumns"
        and "transform" not in vars(step)
        and step.formulas == firsts[0].formulas  # type: ignore[union-attr]
        for step in firsts
        if step is not None
    ) and not any(step is None for step in firsts)


class BehindFormulas:
    """Solve for the rest of the model, on the table that the step puts out."""

    def __init__(
        self, victim: Victim, region: Region, solver_for: Callable[[Victim, Region], Solver]
    ) -> None:
        steps = [branch.steps[0] for branch in victim.branches]
        self._formulas, self._table = steps[0].formulas, victim.table
        region = region.with_derived(self._formulas, self._table)
        table = Table.of(steps[0].transform(victim.table.source), region.budget.schema)
        rest = copy.deepcopy(victim.model, memo={id(step): "passthrough" for step in steps})
        self._rest = solver_for(Victim.of(rest, table, victim.threshold), region)
        self.cells_per_row = self._rest.cells_per_row

    def decide(self, batch: Batch, labels: np.ndarray) -> Decision:
        found = self._rest.decide(self._extended(batch), labels)
        return Decision(found.verdicts, self._raw(found.points))

    def push(self, batch: Batch, aim: Aim) -> Push:
        found = self._rest.push(self._extended(batch), aim)
        return found._replace(points=self._raw(found.points), relaxed=self._raw(found.relaxed))

    def check(self, batch: Batch, points: np.ndarray) -> None:
        batch = self._extended(batch)
        extended = batch.region.values.copy()
        extended[:, : points.shape[1]] = points
        self._rest.check(batch, batch.region.follow(extended))

    def _extended(self, batch: Batch) -> Batch:
        return batch._replace(region=batch.region.with_derived(self._formulas, self._table))

    def _raw(self, points: np.ndarray) -> np.ndarray:
        return points[:, : self._table.schema.n_columns]
