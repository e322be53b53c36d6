"""Scores under an attack."""

import copy
from typing import Any

import numpy as np

from skrobust._support import stored_as
from skrobust._table import Table
from skrobust.attacks import BaseAttack, open_victim
from skrobust.metrics._scorer import Metric, Scorer, check_attacked_classes
from skrobust.threat import missing_reference, split_reference


@stored_as("metrics.AttackScorer")
class AttackScorer(Scorer):
    def __init__(self, attack: Any, reference: Any, metric: Metric | None) -> None:
        self._attack = own_attack(attack, reference)
        super().__init__(f"make_attack_scorer({self._attack!r})", metric, reference)

    def _score(self, model: Any, X: Any, y: np.ndarray, weights: np.ndarray | None) -> float:
        X_adv = self._attack._attack(model, X, y)
        return self._measure(y, worse_predictions(model, X, X_adv, y), weights)


def own_attack(attack: Any, reference: Any) -> BaseAttack:
    """Return a checked copy of `attack` that has no victim, and can be aimed at any model."""
    if not isinstance(attack, BaseAttack):
        raise TypeError(f"attack must be one of skrobust.attacks, such as PGD(), got {attack!r}.")
    attack = copy.copy(attack)
    attack.estimator = None
    vars(attack).pop("estimator_", None)
    attack = copy.deepcopy(attack)
    attack._check_parameters()
    if reference is not None:
        X, y = split_reference(reference)
        if y is None and attack._needs_labels:
            raise ValueError(f"{type(attack).__name__} needs labels: pass reference=(X, y).")
        check_attacked_classes(attack._fit_reference(X, y)._budget, reference)
    elif not attack._has_reference and (need := attack._reference_need()):
        raise missing_reference(need)
    return attack


def worse_predictions(model: Any, X: Any, X_adv: Any, y: np.ndarray) -> np.ndarray:
    """Return predictions that are right only where the model is right on both `X` and `X_adv`."""
    victim = open_victim(model, Table.of(X), y)
    before, after = victim.predict(), victim.predict_container(X_adv)
    return victim.classes[np.where(before == victim.labels(y), after, before)]


def make_attack_scorer(
    attack: Any, *, reference: Any = None, metric: Metric | None = None
) -> Scorer:
    """Make a scorer of what survives an attack, which is an upper bound on robustness.

    A row counts only if it is right both before and after the attack.

    Parameters
    ----------
    attack : attack
        One of `skrobust.attacks`. It is aimed at the model being scored; its own ``estimator`` is
        ignored. Give it a ``random_state`` to score all candidates alike.
    reference : X or (X, y), default=None
        The data that ranges, categories and importances come from. It is needed unless the attack
        is fitted or its threat is stated in full. Its rows are not kept.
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
    >>> from skrobust.attacks import RandomSearch
    >>> from skrobust.metrics import make_attack_scorer
    >>> X, y = load_iris(return_X_y=True)
    >>> scorer = make_attack_scorer(RandomSearch(threat=0.05, random_state=0), reference=X)
    >>> print(cross_val_score(KNeighborsClassifier(), X, y, scoring=scorer).mean().round(1))
    0.8
    """
    return AttackScorer(attack, reference, metric)


def robust_accuracy(
    model: Any, X: Any, y: Any, attack: Any, *, reference: Any = None, sample_weight: Any = None
) -> float:
    """Return the share of rows that are right both before and after an attack.

    The figure is found, not proven: a stronger attack may lower it.

    Parameters
    ----------
    model : fitted classifier
    X : array or DataFrame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    attack, reference
        As for `make_attack_scorer`.
    sample_weight : array of shape (n_samples,), default=None

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skrobust.attacks import RandomSearch
    >>> from skrobust.metrics import robust_accuracy
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], [0, 0, 1, 1]
    >>> model = KNeighborsClassifier(1).fit(X, y)
    >>> robust_accuracy(model, X, y, RandomSearch(threat=0.2), reference=X)
    0.5
    """
    return AttackScorer(attack, reference, None)(model, X, y, sample_weight)
