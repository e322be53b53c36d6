"""The readers under the names that the provers still use."""

from typing import Any

from skrobust._victim._adapter import adapter_for
from skrobust._victim._vetting import defined_by
from skrobust.describe import TreeSum

Ensemble = TreeSum


def is_tree_model(estimator: Any) -> bool:
    adapter = adapter_for(estimator)
    is_other = defined_by(estimator) in ("sklearn.DummyClassifier", "sklearn.BaseSVC")
    return bool(adapter.reads) and not adapter.has_gradient and not is_other


def read_trees(victim: Any) -> Any:
    return victim.members[0].description.scores


def is_linear(estimator: Any) -> bool:
    return adapter_for(estimator).has_gradient and hasattr(estimator, "coef_")


def linear_scores(estimator: Any) -> Any:
    scores: Any = adapter_for(estimator).describe(None).scores
    return scores.weights, scores.offsets
