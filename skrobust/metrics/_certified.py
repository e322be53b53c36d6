"""Proven scores."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from skrobust._support import check_n_jobs, check_number, stored_as
from skrobust._victim import unwrap
from skrobust.certify import certify
from skrobust.metrics._attacked import worse_predictions
from skrobust.metrics._scorer import Metric, Scorer, own_threat


@stored_as("metrics.CertifiedScorer")
class CertifiedScorer(Scorer):
    def __init__(
        self,
        threat: Any,
        reference: Any,
        metric: Metric | None,
        time_limit: float | None,
        n_jobs: int | None,
    ) -> None:
        super().__init__(f"make_certified_scorer({threat!r})", metric, reference)
        check_number("time_limit", time_limit, optional=True)
        check_n_jobs(n_jobs)
        self._threat = own_threat(threat, reference)
        self._time_limit, self._n_jobs = time_limit, n_jobs

    def _score(self, model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        proof = certify(model, X, y, self._threat, time_limit=self._time_limit, n_jobs=self._n_jobs)
        if proof.undecided.any():
            warnings.warn(
                f"{proof.undecided.sum()} of {len(y)} rows are undecided and count as wrong, so "
                f"the score is a lower bound: adversarial accuracy is from {proof.lower:.4g} to "
                f"{proof.upper:.4g}. A greater time_limit may close the gap.",
                ConvergenceWarning,
                stacklevel=4,
            )
        predicted = worse_predictions(model, X, proof.X_adv, y)
        unproven = ~proof.robust & (predicted == y)
        classes = np.asarray(unwrap(model)[1].classes_)
        rival = np.where(y == classes[0], classes[-1], classes[0])
        return self._measure(y, np.where(unproven, rival, predicted), weights)


def make_certified_scorer(
    threat: Any,
    *,
    reference: Any = None,
    metric: Metric | None = None,
    time_limit: float | None = 60.0,
    n_jobs: int | None = None,
) -> Scorer:
    """Make a scorer of what is proven under a threat.

    The scorer owns its threat and never reads the model's, so a search over a model's ``threat``
    scores every candidate against one attacker.

    Parameters
    ----------
    threat : ThreatModel or float
        What the attacker may do.
    reference : X or (X, y), default=None
        The data that ranges and categories come from. It is needed unless the threat is stated in
        full. Its rows are not kept.
    metric : callable, default=None
        Any ``f(y_true, y_pred)`` for which greater is better; None means accuracy. It sees a wrong
        label for each row that is not proven robust. With more than two classes that label is one
        of several, so only metrics that ask whether a row is right (accuracy, recall, balanced
        accuracy) are then lower bounds.
    time_limit : float or None, default=60.0
        Seconds of proving per call. Undecided rows count as wrong, with a ``ConvergenceWarning``.
    n_jobs : int, default=None
        The number of threads that prove.

    Returns
    -------
    callable
        ``scorer(model, X, y, sample_weight=None)``, for any ``scoring=`` argument.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.linear_model import LogisticRegression
    >>> from sklearn.model_selection import cross_val_score
    >>> from skrobust.metrics import make_certified_scorer
    >>> X, y = load_iris(return_X_y=True)
    >>> scorer = make_certified_scorer(0.05, reference=X)
    >>> scores = cross_val_score(LogisticRegression(max_iter=1000), X, y, scoring=scorer)
    >>> print(scores.mean().round(1))
    0.8
    """
    return CertifiedScorer(threat, reference, metric, time_limit, n_jobs)


def adversarial_accuracy(
    model: Any,
    X: Any,
    y: Any,
    threat: Any,
    *,
    reference: Any = None,
    sample_weight: Any = None,
    time_limit: float | None = 60.0,
    n_jobs: int | None = None,
) -> float:
    """Return the share of rows that are proven right wherever the threat can take them.

    The figure is exact unless time runs out. Then undecided rows count as wrong, so that it is a
    lower bound, and a ``ConvergenceWarning`` gives both bounds.

    Parameters
    ----------
    model : fitted classifier
        Any that `certify` can read.
    X : array or DataFrame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    threat, reference, time_limit, n_jobs
        As for `make_certified_scorer`.
    sample_weight : array of shape (n_samples,), default=None

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skrobust.metrics import adversarial_accuracy
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], [0, 0, 1, 1]
    >>> adversarial_accuracy(LogisticRegression().fit(X, y), X, y, 0.2, reference=X)
    0.5
    """
    return CertifiedScorer(threat, reference, None, time_limit, n_jobs)(model, X, y, sample_weight)
