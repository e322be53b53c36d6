"""Scores under a drift."""

import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from skrobust._support import stored_as
from skrobust.drift import BaseDrift
from skrobust.metrics._scorer import Metric, Scorer
from skrobust.threat import split_reference


@stored_as("metrics.DriftScorer")
class DriftScorer(Scorer):
    def __init__(self, drift: Any, reference: Any, metric: Metric | None) -> None:
        super().__init__(f"make_drift_scorer({drift!r})", metric, reference)
        self._drift = own_drift(drift, reference)

    def _score(self, model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        return self._measure(y, model.predict(apply_drift(self._drift, X)), weights)


def own_drift(drift: Any, reference: Any) -> BaseDrift:
    """Return a checked copy of `drift`, fitted if there is a reference."""
    if not isinstance(drift, BaseDrift):
        raise TypeError(
            f"drift must be one of skrobust.drift, such as AffineDrift(), got {drift!r}."
        )
    drift._check_parameters()
    if reference is not None:
        return clone(drift).fit(split_reference(reference)[0])
    if drift._needs_reference and not hasattr(drift, "columns_"):
        raise ValueError(
            f"{drift!r} takes each column's scale from reference data. "
            "Pass reference= (the training rows), or fit the drift first."
        )
    return copy.deepcopy(drift)


def apply_drift(drift: BaseDrift, X: Any) -> Any:
    """Apply a drift from `own_drift`. An unfitted one uses no more of `X` than its columns."""
    return drift.transform(X) if hasattr(drift, "columns_") else clone(drift).fit_transform(X)


def make_drift_scorer(drift: Any, *, reference: Any = None, metric: Metric | None = None) -> Scorer:
    """Make a scorer of the predictions for drifted rows.

    All rows drift together and are predicted in one call, so a model may adapt to the batch. A
    drift, unlike an attacker, cannot choose to leave a row alone: only the drifted row is scored.

    Parameters
    ----------
    drift : drift
        One of `skrobust.drift`.
    reference : X or (X, y), default=None
        The data that the drift's scales come from. It is needed unless the drift is fitted or has
        ``scale="absolute"``. Its rows are not kept.
    metric : callable, default=None
        Any ``f(y_true, y_pred)`` for which greater is better; None means accuracy.

    Returns
    -------
    callable
        ``scorer(model, X, y, sample_weight=None)``, for any ``scoring=`` argument.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import cross_val_score
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skrobust.drift import PolynomialDrift
    >>> from skrobust.metrics import make_drift_scorer
    >>> X, y = load_iris(return_X_y=True)
    >>> scorer = make_drift_scorer(PolynomialDrift())
    >>> print(cross_val_score(KNeighborsClassifier(), X, y, scoring=scorer).mean().round(1))
    0.3
    """
    return DriftScorer(drift, reference, metric)
