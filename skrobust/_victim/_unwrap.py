"""Find the estimator that makes the decision inside searches, frozen models and pipelines."""

from typing import Any


class UnsupportedModelError(TypeError, ValueError):
    """A model or a step cannot be read exactly. The message names it, and what works instead."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.problem = problem

    def __str__(self) -> str:
        return (
            f"{self.problem}, so nothing can be proven about this model. "
            "skrobust.attacks.StrongestAttack works on any classifier, and gives an upper bound."
        )


def defined_by(model: Any, method: str = "predict") -> str:
    """Name the class whose code runs as `method`, as in ``"sklearn.ForestClassifier"``.

    Unlike ``isinstance``, this needs no import, and is not fooled by a subclass that overrides it.
    """
    for owner in type(model).__mro__:
        if method in vars(owner):
            return f"{owner.__module__.partition('.')[0]}.{owner.__name__}"
    return ""


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Return the fitted transformers that a row passes, in order, and the final estimator."""
    steps: list[Any] = []
    while True:
        if defined_by(model, "__getattr__") == "sklearn.FrozenEstimator":
            model = model.estimator
        elif defined_by(model) == "sklearn.BaseSearchCV" and hasattr(model, "best_estimator_"):
            model = model.best_estimator_
        elif defined_by(model) in ("sklearn.Pipeline", "imblearn.Pipeline"):
            # Samplers act in fit alone.
            steps += [step for _, step in model.steps[:-1] if not hasattr(step, "fit_resample")]
            model = model.steps[-1][1]
        else:
            return [step for step in steps if step not in (None, "passthrough")], model
