"""What the attacks that follow a gradient share."""

import warnings
from abc import abstractmethod

import numpy as np

from skrobust._support import check_choice
from skrobust._victim import UnsupportedModelError
from skrobust.attacks._base import BaseAttack
from skrobust.attacks._coupled import climb
from skrobust.attacks._probe import Probe as Probe
from skrobust.attacks._probe import with_gradients
from skrobust.attacks._target import Target

FALLBACK_QUERIES = 300


class BaseGradientAttack(BaseAttack):
    """An attack whose subclasses write `_descend`. Past an opaque step it searches instead."""

    gradient: str

    def check_parameters(self) -> None:
        super().check_parameters()
        check_choice("gradient", self.gradient, ["straight_through", "masked"])

    def _prepared(self, target: Target) -> Target:
        try:
            return with_gradients(target, straight_through=self.gradient != "masked")
        except UnsupportedModelError as error:
            warnings.warn(
                f"{error.problem}, so {type(self).__name__} falls back to a gradient-free search.",
                stacklevel=2,
            )
            return target

    def propose(self, target: Target) -> np.ndarray:
        return self._fall_back(target) if target.differentiable is None else self._descend(target)

    @abstractmethod
    def _descend(self, target: Target) -> np.ndarray:
        """Propose points for a target that has gradients."""

    def _fall_back(self, target: Target) -> np.ndarray:
        return climb(target).search(FALLBACK_QUERIES, np.random.default_rng(target.seed))
