"""Hand an attack's rows to `certify`."""

import numpy as np

from skrobust.attacks._target import Target
from skrobust.certify import certify
from skrobust.threat import Absolute, AnyOf, Relative, ThreatModel
from skrobust.threat._budget import Budget
from skrobust.threat._rules import Rule


def exact_verdicts(
    target: Target, time_limit: float | None, n_jobs: int | None, verbose: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the counterexamples for a whole table, and which rows are left undecided."""
    victim, attacked = target.victim, target.region.attacked
    classes = victim.classes[np.unique(target.labels[attacked])].tolist()
    certificate = certify(
        victim.model,
        victim.table.source,
        victim.classes[target.labels],
        _stated_in_full(target.region.budget, classes),
        reference=victim.table,  # only its column names and kinds are read
        time_limit=time_limit,
        n_jobs=n_jobs,
        verbose=verbose,
    )
    points = np.array(victim.table.schema.encode(certificate.X_adv), order="C")
    points[~attacked] = target.region.values[~attacked]
    return points, certificate.undecided & attacked


def _stated_in_full(budget: Budget, attacked_classes: list[object]) -> ThreatModel:
    """Return the threat that resolves to `budget` without the reference rows, which are gone."""
    rules: dict[int, Rule] = {}
    for index in np.flatnonzero(budget.movable).tolist():
        if index in budget.choices:
            options, known = budget.choices[index], budget.schema.categories[index]
            rules[index] = AnyOf(options if known is None else [known[int(o)] for o in options])
        else:
            move = Relative if budget.relative[index] else Absolute
            rules[index] = move(budget.down[index], budget.up[index], integer=budget.integer[index])
    names = budget.schema.names or range(budget.schema.n_columns)
    return ThreatModel(
        0,
        features={names[index]: rule for index, rule in rules.items()},
        attacked_classes=attacked_classes,
        bounds=(np.minimum(budget.low, budget.high), budget.high),
    )
