"""Read each final estimator of a model, together with the steps and calibrators around it."""

from dataclasses import replace
from typing import Any, NamedTuple

from skrobust._victim._adapter import adapter_for
from skrobust._victim._calibration import calibrated
from skrobust._victim._steps import Preprocessing
from skrobust._victim._unwrap import Branch, vet_wrapper
from skrobust._victim._vetting import UnsafeModelError, UnsupportedModelError
from skrobust.describe import SINGLE, Description, LinearMap, Link, MalformedTreeError, TreeSum


class Member(NamedTuple):
    """A final estimator, over the features of its own `preprocessing`.

    The model's probabilities are the sum of ``weight * probabilities`` over its members.
    """

    weight: float
    preprocessing: Preprocessing
    description: Description


def vet(branch: Branch) -> None:
    """Refuse a branch with a part that is not what its class says."""
    for wrapper in branch.wrappers:
        vet_wrapper(wrapper)
    adapter_for(branch.estimator).vet()


def read_member(
    branch: Branch, preprocessing: Preprocessing, n_classes: int, as_stored: bool
) -> Member:
    """Describe a branch that has passed `vet`, or raise `UnsupportedModelError`."""
    estimator, name = branch.estimator, type(branch.estimator).__name__
    adapter, X = adapter_for(estimator), preprocessing.final_input(1)
    n_features = len(preprocessing.source)
    _check_width(estimator, X, n_features)
    try:
        description = adapter.describe(X)
        _check_sizes(description, n_features, n_classes)
    except UnsupportedModelError:
        raise
    except MalformedTreeError as error:
        raise UnsafeModelError(f"This {name} cannot be read ({error})") from error
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise UnsupportedModelError(f"This {name} cannot be read ({error})") from error
    scores, link, answers = description.scores, description.link, adapter.as_classifier()
    if as_stored and isinstance(scores, LinearMap):  # float32 features may be summed as such
        scores = replace(scores, precision=max(scores.precision, SINGLE))
    link = Link(
        link.probabilities if hasattr(answers, "predict_proba") else None,
        link.decision if hasattr(answers, "decision_function") else None,
    )
    description = replace(description, scores=scores, link=link)
    for fold in reversed(branch.folds):
        description = calibrated(description, fold)
    return Member(branch.weight, preprocessing, description)


def _check_width(estimator: Any, X: Any, n_features: int) -> None:
    expected = getattr(estimator, "n_features_in_", None) or n_features
    if expected != n_features:
        known = getattr(estimator, "feature_names_in_", []) if hasattr(X, "columns") else []
        lacking = [str(column) for column in known if column not in X.columns]
        raise ValueError(
            f"X has {n_features} features, but {type(estimator).__name__} is expecting {expected}."
            + (f" It lacks {lacking}." if lacking else "")
        )


def _check_sizes(description: Description, n_features: int, n_classes: int) -> None:
    scores = description.scores
    if scores.n_classes != n_classes:
        raise ValueError(f"it has {scores.n_classes} scores for {n_classes} classes")
    if isinstance(scores, TreeSum):
        needed = max(n_features, scores.feature[scores.splits].max(initial=0) + 1)
    else:
        needed = getattr(scores, "n_features", n_features)
    if needed != n_features:
        raise ValueError(f"it reads {needed} features, and is given {n_features}")
    if description.threshold is not None and n_classes != 2:
        raise ValueError(f"it has a threshold, and {n_classes} classes")
