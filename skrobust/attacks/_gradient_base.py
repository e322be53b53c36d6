"""What the attacks that follow a gradient share."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from skrobust._support import check_choice
from skrobust._table import Table
from skrobust._victim import Differentiable, Gradient, UnsupportedModelError
from skrobust.attacks._base import BaseAttack
from skrobust.attacks._climb import Climb
from skrobust.attacks._target import Target, leads
from skrobust.threat import Budget

FALLBACK_QUERIES = 300


class BaseGradientAttack(BaseAttack):
    """An attack whose subclasses write `_descend`. Past an opaque step it searches instead."""

    gradient: str

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("gradient", self.gradient, ["straight_through", "masked"])

    def _target(self, model: Any, table: Table, y: Any, budget: Budget) -> Target:
        target = super()._target(model, table, y, budget)
        try:
            found = Differentiable(target.victim, target.region, self.gradient != "masked")
        except UnsupportedModelError as error:
            warnings.warn(
                f"{error.problem}, so {type(self).__name__} falls back to a gradient-free search.",
                stacklevel=2,
            )
            return target
        return replace(target, differentiable=found)

    def _propose(self, target: Target) -> np.ndarray:
        return self._fall_back(target) if target.differentiable is None else self._descend(target)

    def _descend(self, target: Target) -> np.ndarray:
        raise NotImplementedError

    def _fall_back(self, target: Target) -> np.ndarray:
        return Climb(target).search(FALLBACK_QUERIES, np.random.default_rng(target.seed))


class Probe:
    """The model at one reachable point for each of a target's rows.

    Attributes
    ----------
    points : ndarray
    leads : ndarray of shape (n_rows, n_classes)
        By how much the label's logit leads each class's.
    margins : ndarray
        The least of them.
    slack : ndarray
        How negative a margin must be to survive the model's own, differently rounded, arithmetic.
    """

    def __init__(self, target: Target, points: np.ndarray) -> None:
        assert target.differentiable is not None
        self._evaluation = target.differentiable(points, target.rows, target.region)
        self._own = np.arange(len(points)), target.labels
        self.points = points
        self.leads = leads(self._evaluation.logits, target.labels)
        self.margins = self.leads.min(axis=1)
        precision = max(30 * target.differentiable.resolution, 1e-10)
        self.slack = precision * (1 + np.abs(self._evaluation.logits[self._own]))

    @property
    def is_broken(self) -> np.ndarray:
        return self.margins < -self.slack

    def toward(self, rivals: np.ndarray | None = None) -> Gradient:
        """Return the gradient of each row's rival's logit less its label's.

        Without `rivals`, all count by their probability. That is the direction in which
        cross-entropy rises, and unlike its gradient it does not underflow for a confident row.
        """
        if rivals is None:
            weights = np.exp(self.margins[:, None] - self.leads)
            weights /= weights.sum(axis=1, keepdims=True)
        else:
            weights = np.zeros(self.leads.shape)
            weights[self._own[0], rivals] = 1
        weights[self._own] = -1
        return self._evaluation.gradient(weights)


def switch_all(points: np.ndarray, gradient: Gradient) -> np.ndarray:
    """Write every `AnyOf` cell's most rewarding value into `points`."""
    for column, (values, _) in gradient.switches.items():
        points[:, column] = values
    return points
