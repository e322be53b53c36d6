"""Run a prover, and check what it says against the model itself."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skrobust._support import Clock, check_n_jobs, check_number
from skrobust._victim import Victim, defined_by
from skrobust.certify._certificate import Certificate
from skrobust.certify._counterexamples import confirm, round_to_dtypes
from skrobust.certify._dispatch import prover_for
from skrobust.certify._inputs import read_threat
from skrobust.certify._prover import BROKEN, OPEN, ROBUST
from skrobust.certify._schedule import settle, warm_up
from skrobust.threat import Region

_TIDY_PASSES = 3  # a search that can only save a dtype, not change a verdict, is kept short


def certify(
    model: Any,
    X: Any,
    y: Any,
    threat: Any,
    *,
    reference: Any = None,
    time_limit: float | None = 60.0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Certificate:
    """Prove for each row that the threat cannot make the model wrong, or show how it can.

    Parameters
    ----------
    model : fitted classifier
        A tree, a tree ensemble, a linear model or a network: ours, scikit-learn's, XGBoost's or
        LightGBM's. It may be inside a Pipeline of per-column steps, a fitted search or a
        FrozenEstimator. Any other model or step is refused by name.
    X : array or DataFrame of shape (n_samples, n_features)
        The rows, as `model` takes them.
    y : array of shape (n_samples,)
        Their true labels.
    threat : ThreatModel or float
        What the attacker may do. A float means ``ThreatModel(float)``.
    reference : X or (X, y), default=None
        The data that ranges and categories come from, usually the training rows. It is needed
        unless the threat is stated in full.
    time_limit : float or None, default=60.0
        Seconds for the whole call; None for no limit. Every row gets a cheap attempt before any
        gets a deeper one. Reading the model and checking counterexamples are never cut short,
        and compiling the search on first use is not counted.
    n_jobs : int, default=None
        The number of threads. None means 1, and -1 all processors.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    Certificate
        Per-row verdicts and counterexamples. Its `lower` and `upper` enclose the adversarial
        accuracy, and are equal if no row is left undecided.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skrobust.certify import certify
    >>> X, y = load_iris(return_X_y=True)
    >>> model = LogisticRegression(max_iter=1000).fit(X, y)
    >>> certificate = certify(model, X, y, 0.05, reference=X)
    >>> certificate.lower == certificate.upper == model.score(certificate.X_adv, y)
    True
    """
    check_number("time_limit", time_limit, optional=True)
    check_n_jobs(n_jobs)
    clock = Clock(time_limit)
    budget, table = read_threat(threat, reference, X)
    victim = Victim.of(model, table)
    labels = victim.labels(y)
    region = Region(budget, table.values, budget.attacked(np.ravel(y), victim.classes))
    prover = prover_for(victim, region)  # first, since a malformed model may hang in predict
    right = victim.predicted == labels

    points = np.array(table.values, order="C")
    verdicts = np.where(right, ROBUST, BROKEN).astype(np.int8)
    exposed = right & region.attacked & budget.movable.any()
    run = partial(settle, labels=labels, points=points, n_jobs=n_jobs)
    needs_two_proofs = _depends_on_dtypes(victim, region)
    rows = np.flatnonzero(exposed)
    warm_up(prover, rows, labels)
    first = clock.share(0.5) if needs_two_proofs else clock
    with tqdm(
        total=len(rows), desc="certify", unit="row", leave=None, disable=not verbose
    ) as progress:
        verdicts[rows] = run(prover, rows, clock=first, progress=progress)
    if any(dtype != np.float64 for dtype in table.dtypes):
        # Where rounding spoils a counterexample, search among the values that the dtypes hold.
        again = round_to_dtypes(victim, region, labels, points, rows[verdicts[rows] == BROKEN])
        if needs_two_proofs:
            again = np.union1d(again, rows[verdicts[rows] == ROBUST])
        found = np.full(len(again), OPEN)
        if len(again) and clock.left:
            view, n_passes = (victim.stored(), None) if needs_two_proofs else (victim, _TIDY_PASSES)
            prover = prover_for(view, _in_whole_numbers(region, table.dtypes))
            found = run(prover, again, clock=clock, n_passes=n_passes)
        verdicts[again] = np.where(verdicts[again] == ROBUST, found, BROKEN)
        round_to_dtypes(victim, region, labels, points, again[found == BROKEN])
    X_adv = confirm(victim, region, labels, points, verdicts, exposed)
    return Certificate(verdicts == ROBUST, verdicts == BROKEN, X_adv)


def _depends_on_dtypes(victim: Victim, region: Region) -> bool:
    """Tell whether the model may compute otherwise in the table's dtypes than in float64."""
    dtypes = victim.table.dtypes
    whole = np.array([dtype.kind != "f" for dtype in dtypes])
    if defined_by(victim.estimator) == "lightgbm.LGBMClassifier" and whole.any():
        farthest = np.fmax(-region.lower[:, whole], region.upper[:, whole])
        if (farthest > 2**24).any():  # it reads an integer array as float32
            return True
    # Steps compute in float32 if they are given it, and so does np.log if it is given int16.
    sizes = np.array([dtype.itemsize for dtype in dtypes])
    return bool(victim.steps) and bool((sizes < np.where(whole, 4, 8)).any())


def _in_whole_numbers(region: Region, dtypes: list[np.dtype]) -> Region:
    """Keep to whole numbers in the columns that are stored as integers."""
    budget = region.budget
    whole = np.array([dtype.kind != "f" for dtype in dtypes])
    whole[list(budget.choices)] = False
    budget = replace(
        budget,
        integer=budget.integer | whole,
        low=np.where(whole, np.ceil(budget.low), budget.low),
        high=np.where(whole, np.floor(budget.high), budget.high),
    )
    return replace(region, budget=budget)
