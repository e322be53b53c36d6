"""The loss of worst and of clean scores, and its derivatives.

`scores` has shape (n_scores, n_rows, 2). Its last axis holds each row's worst score, which is the
sum of its worst leaves, and its clean score. Two classes have one score, the second's log-odds.
With more, the worst scores are the least of the row's own class and the greatest of each other.

With p the softmax of some scores and y the row's class, the loss has three terms:

- the log loss ``-log(p[y])`` of the clean scores;
- the log loss of the worst scores;
- a smooth count of errors, ``1 - P[y]``, where P is the softmax of four times the worst scores.

The log loss grows without end, so rows that the attacker wins anyway would flatten every split. The
count lets go of them, and attends to the rows near the decision boundary.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from skrobust._support import kernel
from skrobust.ensemble._boosting._records import (
    CLEAN_GRADIENT,
    CLEAN_HESSIAN,
    WEIGHT,
    WORST_GRADIENT,
    WORST_HESSIAN,
)

_STEEPNESS = 4


class LossShares(NamedTuple):
    """The factors on the three terms, which add up to 1."""

    clean: float
    worst: float
    errors: float

    @classmethod
    def of(cls, clean_weight: float, error_weight: float) -> Self:
        attacked = 1.0 - clean_weight
        return cls(float(clean_weight), attacked * (1 - error_weight), attacked * error_weight)


class Objective(NamedTuple):
    """The rows' labels and weights, and what is minimised on them."""

    labels: np.ndarray
    weights: np.ndarray
    shares: LossShares


def baseline_scores(objective: Objective, n_classes: int) -> np.ndarray:
    """Return the constant scores whose probabilities are the shares of the classes."""
    totals = np.bincount(objective.labels, objective.weights, n_classes)
    logits = np.log(np.maximum(totals / totals.sum(), 1e-12))
    return logits[1:] - logits[0] if n_classes == 2 else logits - logits.mean()


def probabilities_of(scores: np.ndarray) -> np.ndarray:
    """Return the probability that goes with each of `scores`. float32 is enough for a gradient."""
    if len(scores) == 1:
        odds = np.exp(scores.astype(np.float32).clip(-80, 80))
        return odds / (1 + odds)
    odds = np.exp(scores - scores.max(axis=0), dtype=np.float32)
    return odds / odds.sum(axis=0)


def row_losses(objective: Objective, scores: np.ndarray) -> np.ndarray:
    """Return the loss of each row, without its weight."""

    def log_loss(scores: np.ndarray) -> np.ndarray:
        if len(scores) > 1:
            return -log_softmax(scores, axis=0)[objective.labels, np.arange(scores.shape[1])]
        wrong_way = np.where(objective.labels, -scores[0], scores[0])
        return np.maximum(wrong_way, 0) + np.log1p(np.exp(-np.abs(wrong_way)))

    worst, clean, shares = scores[:, :, 0], scores[:, :, 1], objective.shares
    errors = -np.expm1(-log_loss(_STEEPNESS * worst))
    return shares.clean * log_loss(clean) + shares.worst * log_loss(worst) + shares.errors * errors


@kernel
def fill_gradients(
    objective: Objective, probabilities: np.ndarray, first_row: int, gradients: np.ndarray
) -> None:
    """Write the weighted derivatives of the rows from `first_row` on.

    The log loss has the gradient ``p[k] - (k == y)`` and the hessian ``p[k] (1 - p[k])``. The count
    has the gradient ``4 P[y] (P[k] - (k == y))``. It is not convex, so the size of that gradient
    stands in for its hessian, which keeps its steps within 1.
    """
    n_scores, shares = len(probabilities), objective.shares
    for position in range(probabilities.shape[1]):
        row = np.uint64(first_row + position)
        weight, label = objective.weights[row], objective.labels[row]
        # P is p to the fourth power, divided by the sum of those.
        other = (
            np.float64(1 - probabilities[0, position, 0]) ** _STEEPNESS if n_scores == 1 else 0.0
        )
        total, own = other, other
        for output in range(n_scores):
            power = np.float64(probabilities[output, position, 0]) ** _STEEPNESS
            total += power
            own = power if label == output + (n_scores == 1) else own
        scale = 1 / total
        for output in range(n_scores):
            is_own = label == output + (n_scores == 1)
            worst = np.float64(probabilities[output, position, 0])
            clean = np.float64(probabilities[output, position, 1])
            slope = shares.errors * _STEEPNESS * own * scale * (worst**_STEEPNESS * scale - is_own)
            entries = gradients[output, row]
            entries[WORST_GRADIENT] = weight * (shares.worst * (worst - is_own) + slope)
            entries[WORST_HESSIAN] = weight * (shares.worst * worst * (1 - worst) + abs(slope))
            entries[CLEAN_GRADIENT] = weight * shares.clean * (clean - is_own)
            entries[CLEAN_HESSIAN] = weight * shares.clean * clean * (1 - clean)
            entries[WEIGHT] = weight
