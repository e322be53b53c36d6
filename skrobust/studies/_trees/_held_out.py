"""Regret against an oracle that is scored on other rows than it was fitted to."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.tree import DecisionTreeClassifier

_oracle_scores: dict[str, list[float]] = {}  # every model of a fold meets the same perturbations


class HeldOutProtocol(NamedTuple):
    epsilon: float
    oracle_depth: int | None
    n_perturbations: int
    seed: int


def held_out_regret(
    model: Any,
    X_train: np.ndarray,
    y_train: np.ndarray,
    X: np.ndarray,
    y: np.ndarray,
    protocol: HeldOutProtocol,
) -> float:
    """Return the most test accuracy by which the model trails a CART, over random perturbations.

    Each moves all rows, and the CART is fitted to the moved training rows. The result is negative
    if the model is always ahead.
    """
    key = joblib.hash((X_train, y_train, X, y, protocol))
    if key not in _oracle_scores:
        oracle = DecisionTreeClassifier(max_depth=protocol.oracle_depth, random_state=protocol.seed)
        moved = zip(_perturbed(X_train, protocol, 0), _perturbed(X, protocol, 1), strict=True)
        _oracle_scores[key] = [oracle.fit(train, y_train).score(test, y) for train, test in moved]
    scores = [np.mean(model.predict(test) == y) for test in _perturbed(X, protocol, 1)]
    return float(np.max(np.subtract(_oracle_scores[key], scores)))


def _perturbed(X: np.ndarray, protocol: HeldOutProtocol, stream: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng([protocol.seed, stream])
    for _ in range(protocol.n_perturbations):
        yield X + rng.uniform(-protocol.epsilon, protocol.epsilon, X.shape)
