"""Which rows of one model stay right: proofs first, then attacks on what they leave open."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skrobust._support import Clock, check_n_jobs, seed_from
from skrobust._table import Table, read_labels
from skrobust._victim import UnsupportedModelError, pinned, unwrap
from skrobust.attacks import StrongestAttack, open_victim
from skrobust.certify import certify
from skrobust.metrics import own_attack
from skrobust.threat import Budget, ThreatModel, as_threat, resolve

_SHARE_FOR_PROOFS = 0.8


@dataclass(frozen=True, eq=False)
class Case:
    """Labelled rows under a threat."""

    table: Table
    y: np.ndarray
    threat: ThreatModel
    reference: Any
    budget: Budget
    seed: int
    n_jobs: int | None

    @classmethod
    def of(
        cls, X: Any, y: Any, threat: Any, reference: Any, random_state: Any, n_jobs: int | None
    ) -> Self:
        check_n_jobs(n_jobs)
        budget = resolve(threat, reference, X)
        table = Table.of(X, budget.schema)
        seed = seed_from(random_state)
        return cls(table, read_labels(y, X), as_threat(threat), reference, budget, seed, n_jobs)

    def under(self, narrower: ThreatModel) -> Self:
        """Return the same rows under a threat that allows no new category."""
        budget = resolve(narrower, self.reference, self.table.source)
        return replace(self, threat=narrower, budget=budget)

    def rows(self, positions: np.ndarray) -> Any:
        """Return some of the rows, in the user's container."""
        return self.table.restore(self.table.values[positions], positions)

    def sample(self, among: np.ndarray, size: int | None = None) -> np.ndarray:
        """Return the positions of up to `size` of the rows marked in `among`, in random order."""
        return np.random.default_rng(self.seed).permutation(np.flatnonzero(among))[:size]


class Verdicts:
    """Per-row booleans, for which ``proven <= attacked <= clean`` holds at all times.

    A new instance has only checked the model and predicted the clean rows. `points` holds the
    encoded counterexample of each row that is `clean` and not `attacked`.
    """

    def __init__(self, model: Any, case: Case) -> None:
        self.case = case
        self.victim = open_victim(model, case.table, case.y)
        self._model, self._pinned = model, pinned(model, case.table.source)
        self.labels = self.victim.labels(case.y)
        self.exposed = case.budget.attacked(case.y, self.victim.classes) & case.budget.movable.any()
        self.clean = self.victim.predict() == self.labels
        self.attacked = self.clean.copy()
        self.proven = np.zeros_like(self.clean)
        self.points = case.table.values
        self.refusal: str | None = None  # why the model cannot be certified
        self.attack_was_cut_short = False

    def settle(self, clock: Clock, verbose: int = 0) -> Self:
        """Prove what can be proven in the time, and attack the other rows."""
        self._prove(clock.share(_SHARE_FOR_PROOFS), verbose)
        case = self.case
        # Shuffled, so that an attack that is cut short spares no class of a sorted table.
        rows = case.sample(self.attacked & self.exposed & ~self.proven)
        if len(rows) and clock.left:
            attack = StrongestAttack(
                threat=case.threat,
                time_limit=clock.time_limit,
                n_jobs=case.n_jobs,
                random_state=case.seed,
                verbose=verbose,
            )
            attack._certifies = False
            with warnings.catch_warnings():  # the report has its own note on this
                warnings.filterwarnings("ignore", "StrongestAttack reached time_limit")
                self.attack(attack, rows)
        self.attack_was_cut_short = len(rows) > 0 and not clock.left
        return self

    def attack(self, attack: Any, rows: np.ndarray) -> np.ndarray:
        """Attack `rows`, keep the new counterexamples, and tell which rows withstood it."""
        case = self.case
        attack = own_attack(attack, case.reference)
        X_adv = attack._attack(self._pinned, case.rows(rows), case.y[rows])
        withstood = self.victim.predict_container(X_adv) == self.labels[rows]
        new = self.attacked[rows] & ~withstood
        self.points = self.points.copy()
        self.points[rows[new]] = case.table.schema.encode(X_adv)[new]
        self.attacked[rows[new]] = self.proven[rows[new]] = False
        return self.clean[rows] & withstood

    def right_on(self, X: Any) -> np.ndarray:
        """Tell which rows of a changed table are right, when the model may adapt to the batch."""
        victim = (
            self.victim if self._pinned is self._model else replace(self.victim, model=self._model)
        )
        return victim.predict_container(X) == self.labels

    def _prove(self, clock: Clock, verbose: int) -> None:
        case = self.case
        estimator = unwrap(self._model)[1]
        if not hasattr(estimator, "classes_") or not hasattr(estimator, "predict"):
            self.refusal = f"certify cannot read {type(estimator).__name__}"
            return
        try:
            proof = certify(
                self._pinned,
                case.table.source,
                case.y,
                case.budget,
                time_limit=clock.time_limit,
                n_jobs=case.n_jobs,
                verbose=verbose,
            )
        except UnsupportedModelError as error:
            self.refusal = error.problem
            return
        self.attacked &= ~proof.broken
        self.proven = proof.robust & self.attacked
        self.points = case.table.schema.encode(proof.X_adv)
