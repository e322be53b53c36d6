"""Take a `DerivedColumns` step off the front of a model."""

import copy
from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skrobust._victim._unwrap import vet_wrapper
from skrobust._victim._vetting import vet_overrides
from skrobust._victim._view import Victim
from skrobust.preprocessing import DerivedColumns


def split_off_formulas(victim: Victim) -> tuple[DerivedColumns, Any] | None:
    """Return the step, and a copy of the model that takes its output in place of the raw rows.

    That is None unless every way through the model begins with the same formulas.
    """
    firsts = [next(_single_steps(branch.steps), None) for branch in victim.branches]
    steps = [step for first in firsts if isinstance(step := _thawed(first), DerivedColumns)]
    if len(steps) < len(firsts):
        return None
    if any(list(step.formulas_.items()) != list(steps[0].formulas_.items()) for step in steps):
        return None
    # The rest may be asked without being read, so nothing must come between it and the step.
    for step, branch in zip(steps, victim.branches, strict=True):
        vet_overrides(step, DerivedColumns.__mro__)
        for wrapper in branch.wrappers:
            vet_wrapper(wrapper)
    return steps[0], copy.deepcopy(victim.model, {id(first): "passthrough" for first in firsts})


def _single_steps(steps: list[Any]) -> Iterator[Any]:
    """Yield the steps that a row passes, out of any nested Pipelines."""
    for step in steps:
        if _is_plain(inner := _thawed(step), Pipeline):
            yield from _single_steps([part for _, part in inner.steps])
        elif step not in (None, "passthrough"):
            yield step


def _thawed(step: Any) -> Any:
    return _thawed(step.estimator) if _is_plain(step, FrozenEstimator) else step


def _is_plain(step: Any, kind: type) -> bool:
    return type(step) is kind and "transform" not in vars(step)
