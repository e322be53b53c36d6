"""The audit: check everything, then share the time among the models."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from skrobust import certify
from skrobust._support import Clock, check_number
from skrobust._victim import unwrap
from skrobust.audit._findings import Findings
from skrobust.audit._report import Report
from skrobust.audit._verdicts import Case, Verdicts
from skrobust.audit._wording import printable, threat_in_words
from skrobust.drift import AffineDrift, NoiseDrift, NonMonotonicDrift, PolynomialDrift
from skrobust.metrics import own_drift

_FIRST_BOUND_ROWS = 1000


def audit(
    models: Any,
    X: Any,
    y: Any,
    threat: Any,
    *,
    reference: Any = None,
    drifts: Any = None,
    time_limit: float | None = 45.0,
    confidence: float = 0.95,
    n_examples: int = 5,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 1,
) -> Report:
    """Measure how fitted classifiers hold up under a threat and under drifts.

    Each model is certified, and the rows that this leaves open are attacked. A model that cannot be
    certified gets attacked figures only. Always, proven <= attacked <= clean.

    Parameters
    ----------
    models : fitted classifier, or dict from name to one
    X : array or DataFrame of shape (n_samples, n_features)
        Held-out rows.
    y : array of shape (n_samples,)
        Their true labels.
    threat : ThreatModel or float
        What the attacker may do.
    reference : X or (X, y), default=None
        The data that ranges, categories and the drifts' scales come from, usually the training
        rows. It is needed unless the threat is stated in full.
    drifts : list of drifts, or dict from name to drift, default=None
        None means one of each kind, in proportion to the reference's columns; without a reference,
        the affine and the polynomial one in the columns' own units. An empty list means none.
    time_limit : float or None, default=45.0
        Seconds for the whole audit; None for no limit. Figures stay valid bounds when time runs
        out, and the report says what was cut short. A call to a model is never interrupted.
    confidence : float, default=0.95
        The level of the Wilson intervals, which allow for the sampling of the rows.
    n_examples : int, default=5
        How many attacked rows to show per model.
    n_jobs : int, default=None
        The number of threads that prove.
    random_state : int, RandomState or None, default=0
        Seeds the attacks, the noise and the choice of examples.
    verbose : int, default=1
        Whether to show progress bars.

    Returns
    -------
    Report

    Warns
    -----
    UserWarning
        If a gradient attack leaves over 0.05 more accuracy than the search does.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skrobust.audit import audit
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], [0, 0, 1, 1]
    >>> models = {"linear": LogisticRegression().fit(X, y)}
    >>> report = audit(models, X, y, 0.2, reference=X, verbose=0)
    >>> report.to_frame().loc["linear", ["clean", "attacked", "proven"]].tolist()
    [1.0, 0.5, 0.5]
    """
    check_number("time_limit", time_limit, optional=True)
    clock = Clock(time_limit)
    check_number("confidence", confidence, high=np.nextafter(1, 0), above_low=True)
    check_number("n_examples", n_examples, integer=True)
    models = _named_models(models)
    case = Case.of(X, y, threat, reference, random_state, n_jobs)
    findings = Findings(_named_drifts(drifts, case), confidence, n_examples, verbose)
    waiting = {name: Verdicts(model, case) for name, model in models.items()}

    n_steps = 1 + Findings.N_STEPS * len(models)
    with tqdm(total=n_steps, desc="audit", unit="step", leave=False, disable=not verbose) as bar:

        def begin(step: str) -> None:
            bar.update()
            bar.set_postfix_str(printable(step))

        upper_bound = _upper_bound(case, clock.share(0.15), findings.notes)
        for name in models:
            share = clock.share(1 / len(waiting))
            findings.examine(name, waiting.pop(name), share, begin)

    for message in findings.warnings:
        warnings.warn(message, stacklevel=2)
    baseline = float(pd.Series(case.y).value_counts(normalize=True).max())
    tables = findings.tables()
    tables["accuracy"] = tables["accuracy"].assign(
        constant_baseline=baseline, upper_bound=upper_bound
    )
    notes = [*findings.warnings, *_comparisons(tables["accuracy"]), *findings.notes]
    words = threat_in_words(case.threat)
    return Report(tables, baseline, upper_bound, tuple(notes), words, len(case.y), confidence)


def _named_models(models: Any) -> dict[str, Any]:
    if not isinstance(models, Mapping):
        if isinstance(models, list | tuple):
            raise TypeError("models must be one classifier, or a dict from name to classifier.")
        return {type(unwrap(models)[1]).__name__: models}
    named = {str(name): model for name, model in models.items()}
    if not models or len(named) < len(models):
        raise ValueError(
            f"models needs at least one model, and distinct names, got {list(models)}."
        )
    return named


def _named_drifts(drifts: Any, case: Case) -> dict[str, Any]:
    if drifts is None and case.table.schema.is_categorical.all():
        drifts = {}
    elif drifts is None and case.reference is None:
        drifts = {"affine": AffineDrift(), "polynomial": PolynomialDrift()}
    elif drifts is None:
        drifts = {
            "noise": NoiseDrift(random_state=case.seed),
            "affine": AffineDrift(scale="range"),
            "polynomial": PolynomialDrift(scale="range"),
            "non-monotonic": NonMonotonicDrift(),
        }
    elif not isinstance(drifts, Mapping):
        listed = drifts if isinstance(drifts, list | tuple) else [drifts]
        drifts = {" ".join(repr(drift).split()): drift for drift in listed}
    return {str(name): own_drift(drift, case.reference) for name, drift in drifts.items()}


def _upper_bound(case: Case, clock: Clock, notes: list[str]) -> float:
    """Bound accuracy on ever more rows. Errors that some rows force are forced in the whole too."""
    n_rows = len(case.y)
    order = case.sample(np.ones(n_rows, dtype=bool))
    size = n_rows if clock.time_limit is None else min(_FIRST_BOUND_ROWS, n_rows)
    while True:
        start, rows = clock.elapsed, order[:size]
        bound = certify.accuracy_upper_bound(
            case.rows(rows), case.y[rows], case.threat, reference=case.reference
        )
        if size == n_rows:
            return bound
        larger = min(2 * size, n_rows)
        if (clock.elapsed - start) * (larger / size) ** 2 > clock.left:
            notes.append(f"For lack of time the upper bound is loose: it rests on {size:,} rows.")
            return 1 - (1 - bound) * size / n_rows
        size = larger


def _comparisons(accuracy: pd.DataFrame) -> list[str]:
    attacked, rounding = accuracy["attacked"], 1e-9
    remarks = {
        "Less accurate under attack than a constant answer": (
            attacked < accuracy["constant_baseline"] - rounding
        ),
        "The attack left more than the upper bound, so it missed rows": (
            attacked > accuracy["upper_bound"] + rounding
        ),
    }
    return [
        f"{remark}: {', '.join(accuracy.index[applies])}."
        for remark, applies in remarks.items()
        if applies.any()
    ]
