"""What the scorers share: scikit-learn's protocol, the metric, and the threat that they own."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from inspect import signature
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.metrics import accuracy_score
from sklearn.utils.metadata_routing import MetadataRequest

from skrobust._table import read_labels, row_weights
from skrobust.threat import (
    Budget,
    ThreatModel,
    as_threat,
    missing_reference,
    reference_need,
    resolve,
    split_reference,
)

Metric = Callable[..., float]


class Scorer(ABC):
    """A callable ``scorer(model, X, y)``, for which greater is better.

    scikit-learn turns an error in a scorer into NaN, and a search then picks its first candidate.
    So a scorer checks all that it can when it is made.
    """

    _weight_request: bool | str | None = None

    def __init__(self, description: str, metric: Metric | None, reference: Any) -> None:
        self._description = description
        self._metric = accuracy_score if metric is None else metric
        _check_metric(self._metric, split_reference(reference)[1])

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score a fitted classifier on the rows `X` with true labels `y`."""
        y = read_labels(y, X)
        if sample_weight is not None:
            sample_weight = row_weights(sample_weight, None, y, y)
        return float(self._score(estimator, X, y, sample_weight))

    @abstractmethod
    def _score(self, model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float: ...

    def _measure(self, y: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None) -> float:
        return self._metric(y, predicted, **({} if weights is None else {"sample_weight": weights}))

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Ask for weights through metadata routing: True, False, None or an alias."""
        if not get_config()["enable_metadata_routing"]:
            raise RuntimeError(
                "set_score_request needs sklearn.set_config(enable_metadata_routing=True)."
            )
        if sample_weight and not self._accept_sample_weight():
            raise TypeError(f"The metric {self._metric!r} takes no sample_weight.")
        self._request(sample_weight)  # refuses a bad alias
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that this scorer asks for."""
        return self._request(self._weight_request)

    def _request(self, sample_weight: bool | str | None) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=sample_weight)
        return request

    def _accept_sample_weight(self) -> bool:
        # Without metadata routing, searches call this on every scorer of a dict.
        return _accepts(self._metric, sample_weight=None)

    def __repr__(self) -> str:
        return self._description


def own_threat(threat: Any, reference: Any) -> Budget | ThreatModel:
    """Resolve `threat` now if there is a reference; otherwise check that it needs none."""
    threat = as_threat(threat)
    if reference is None:
        if need := reference_need(threat):
            raise missing_reference(need)
        return threat
    budget = resolve(threat, reference)
    check_attacked_classes(budget, reference)
    return budget


def check_attacked_classes(budget: Budget, reference: Any) -> None:
    X, y = split_reference(reference)
    if y is not None:
        budget.attacked([], pd.unique(read_labels(y, X)))


def _check_metric(metric: Any, y: Any) -> None:
    if not callable(metric) or not _accepts(metric):
        raise TypeError(
            "metric must be a function f(y_true, y_pred), such as "
            f"sklearn.metrics.balanced_accuracy_score, got {metric!r}."
        )
    if y is not None:
        metric(y, y)  # a wrong pos_label fails now, and not in every fold


def _accepts(metric: Metric, **keywords: Any) -> bool:
    try:
        signature(metric).bind("y_true", "y_pred", **keywords)
    except TypeError:
        return False
    return True
