"""The steps of one model's audit, and the lines that they add to the report."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from skrobust._support import Clock
from skrobust._victim import Differentiable, NoGradientError, UnsupportedModelError
from skrobust.attacks import FGSM, PGD
from skrobust.audit._evidence import Evidence
from skrobust.audit._sections import FIGURES
from skrobust.audit._verdicts import Verdicts
from skrobust.audit._wording import drift_in_words
from skrobust.metrics import apply_drift
from skrobust.threat import Region

_GRADIENT_SAMPLE_SIZE = 500
_MISLEADING_GAP = 0.05

_INTERVALS = [f"{figure}_{end}" for figure in FIGURES for end in ("low", "high")]
# Per table, its index and its columns.
_LAYOUT = {
    "accuracy": (["model"], [*FIGURES, "undecided", *_INTERVALS]),
    "recall": (["model", "class"], ["rows", *FIGURES, *_INTERVALS]),
    "drift": (["model", "drift"], ["accuracy", "accuracy_low", "accuracy_high", "change"]),
    "features": (["model", "feature"], ["share"]),
    "examples": (
        ["model", "example"],
        ["row", "label", "prediction", "feature", "before", "after"],
    ),
}


class Findings:
    """Collects the report's lines, model after model."""

    N_STEPS = 4

    def __init__(
        self, drifts: Mapping[str, Any], confidence: float, n_examples: int, verbose: int
    ) -> None:
        self._drifts, self._confidence, self._n_examples = drifts, confidence, n_examples
        self._verbose = verbose
        self._lines: dict[str, list[dict[str, Any]]] = {table: [] for table in _LAYOUT}
        self.warnings: list[str] = []
        self.notes: list[str] = []

    def examine(
        self, name: str, verdicts: Verdicts, clock: Clock, begin: Callable[[str], None]
    ) -> None:
        """Audit one model, calling `begin` with the name of each step."""
        begin(f"{name}: drifts")
        self._add("drift", name, self._drifted(name, verdicts, clock.share(0.25)))
        begin(f"{name}: proofs and attacks")
        verdicts.settle(clock.share(0.9), self._verbose)
        begin(f"{name}: gradients")
        self._compare_gradient_attacks(name, verdicts, clock.share(0.5))
        begin(f"{name}: features")
        evidence = Evidence(verdicts, self._n_examples, clock)
        self._add("features", name, evidence.features())
        self._add("examples", name, evidence.examples())
        self._add_figures(name, verdicts)
        if evidence.was_cut_short:
            self.notes.append(f"{name}: time ran out before all needless changes were undone.")

    def tables(self) -> dict[str, pd.DataFrame]:
        tables = {}
        for table, (index, columns) in _LAYOUT.items():
            # Cells before and after are of any type, and must keep it.
            dtype = object if table == "examples" else None
            frame = pd.DataFrame(self._lines[table], columns=index + columns, dtype=dtype)
            tables[table] = frame.set_index(index)
        return tables

    def _add(self, table: str, name: str, lines: Iterable[dict[str, Any]]) -> None:
        self._lines[table] += [{"model": name, **line} for line in lines]

    def _share(self, figure: str, right: np.ndarray) -> dict[str, float]:
        test = binomtest(int(right.sum()), len(right))
        low, high = test.proportion_ci(self._confidence, method="wilson")
        return {figure: right.mean(), f"{figure}_low": low, f"{figure}_high": high}

    def _figures(self, verdicts: Verdicts, rows: Any) -> dict[str, float]:
        figures = self._share("clean", verdicts.clean[rows])
        figures |= self._share("attacked", verdicts.attacked[rows])
        if verdicts.refusal is None:
            figures |= self._share("proven", verdicts.proven[rows])
        return figures

    def _add_figures(self, name: str, verdicts: Verdicts) -> None:
        y, undecided = verdicts.case.y, verdicts.attacked & ~verdicts.proven
        self._add(
            "accuracy", name, [{"undecided": undecided.mean(), **self._figures(verdicts, ...)}]
        )
        for label, count in zip(*np.unique(y, return_counts=True), strict=True):
            line = {"class": label, "rows": count, **self._figures(verdicts, y == label)}
            self._add("recall", name, [line])
        if verdicts.refusal is not None:
            self.notes.append(f"{name} has no proven figures: {verdicts.refusal}.")
        elif undecided.any():
            self.notes.append(
                f"{name}: {undecided.sum():,} of {len(y):,} rows are undecided, so the truth lies "
                "between proven and attacked. A greater time_limit may close the gap."
            )
        if verdicts.attack_was_cut_short:
            self.notes.append(
                f"{name}: time ran out during the attack, which may have missed rows."
            )

    def _drifted(self, name: str, verdicts: Verdicts, clock: Clock) -> Iterator[dict[str, Any]]:
        case, late = verdicts.case, []
        for title, drift in self._drifts.items():
            line: dict[str, Any] = {"drift": title, "change": drift_in_words(drift)}
            if clock.left:
                try:
                    drifted = apply_drift(drift, case.table.source)
                    line |= self._share("accuracy", verdicts.right_on(drifted))
                except ValueError as error:  # as from an encoder that meets a drifted code
                    reason = str(error).partition("\n")[0][:200]
                    self.notes.append(f"{name} fails under the drift {title!r}: {reason}")
            else:
                late.append(title)
            yield line
        if late:
            self.notes.append(f"{name}: time ran out before the drifts {late}.")

    def _compare_gradient_attacks(self, name: str, verdicts: Verdicts, clock: Clock) -> None:
        case = verdicts.case
        try:
            Differentiable(
                verdicts.victim, Region(case.budget, case.table.values, verdicts.exposed)
            )
        except (NoGradientError, UnsupportedModelError):
            return
        rows = case.sample(np.ones(len(case.y), dtype=bool), _GRADIENT_SAMPLE_SIZE)
        left_by = {
            type(attack).__name__: verdicts.attack(attack, rows).mean()
            for attack in [
                FGSM(threat=case.threat),
                # Random restarts are a search of their own, which would hide a masked gradient.
                PGD(threat=case.threat, n_restarts=0),
            ]
            if clock.left
        }
        searched = verdicts.attacked[rows].mean()
        weak = [attack for attack, left in left_by.items() if left > searched + _MISLEADING_GAP]
        if weak:
            claims = " and ".join(f"{left_by[attack]:.3f} after {attack}" for attack in weak)
            cause = " The model's gradients are probably masked." if "PGD" in weak else ""
            self.warnings.append(
                f"{name}: a gradient attack is much weaker than the search. On {len(rows)} rows, "
                f"accuracy is {claims}, but {searched:.3f} after the search.{cause}"
            )
