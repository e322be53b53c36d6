"""Read fitted tree models, ours and scikit-learn's, and check each reading against the model."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from skrobust._support import last_double
from skrobust._victim._booster_readers import lightgbm_trees, xgboost_trees
from skrobust._victim._ensemble import Ensemble, Nodes, overridden
from skrobust._victim._features import hist_categories, read_features
from skrobust._victim._unwrap import UnsupportedModelError, defined_by
from skrobust._victim._view import Victim

_N_CHECKED_ROWS = 32
_VOTE_GRID = 2**10  # sums of multiples of 1 / this are exact in any order


def is_tree_model(estimator: Any) -> bool:
    """Tell whether `read_trees` knows this kind of final estimator."""
    return defined_by(estimator) in _READERS


def read_trees(victim: Victim) -> Ensemble:
    """Return the final estimator's trees, over the features of ``victim.preprocessing``."""
    estimator, n_features = victim.estimator, len(victim.preprocessing.source)
    name = type(estimator).__name__
    X = victim.preprocessing.final_input(_N_CHECKED_ROWS)
    if getattr(estimator, "n_features_in_", n_features) != n_features:
        known = getattr(estimator, "feature_names_in_", []) if hasattr(X, "columns") else []
        lacking = [str(column) for column in known if column not in X.columns]
        raise ValueError(
            f"X has {n_features} features, but {name} is expecting {estimator.n_features_in_}."
            + (f" It lacks {lacking}." if lacking else "")
        )
    read, raw_scores = _READERS[defined_by(estimator)]
    try:
        ensemble = Ensemble.of(read(estimator, X), n_features, len(victim.classes))
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        raise UnsupportedModelError(f"This {name} cannot be read ({error})") from error
    scores = ensemble.scores(read_features(estimator, X, victim.preprocessing.schema))
    if raw_scores is None:
        ensemble = _with_vote_rounding(ensemble, estimator)
        # A forest's predict is slow to start, so the answers that certify needs are shared.
        predicted = victim.positions(estimator.predict(X)) if victim.steps else victim.predicted
        predicted = predicted[: len(scores)]
        misread = scores.max(axis=1) - scores[range(len(scores)), predicted] > 1e-6
    else:
        ensemble, misread = _with_base(ensemble, estimator, raw_scores(estimator, X), scores)
    if misread.any():
        raise UnsupportedModelError(f"This {name} does not predict as its trees say")
    return ensemble


def _with_vote_rounding(ensemble: Ensemble, estimator: Any) -> Ensemble:
    inexact = (ensemble.value * _VOTE_GRID % 1).any(axis=1)
    if inexact.any() and len(ensemble.base) > 2:  # equal leads from unequal shares round apart
        inexact |= np.count_nonzero(ensemble.value, axis=1) > 1
    error = 2 * (len(ensemble.roots) + 4) * np.finfo(float).eps * ensemble.magnitude
    in_threads = defined_by(estimator) == "sklearn.ForestClassifier" and (
        effective_n_jobs(estimator.n_jobs) > 1
    )
    return replace(ensemble, error=error * inexact, repeatable=not in_threads)


def _with_base(
    ensemble: Ensemble, estimator: Any, raw: np.ndarray, scores: np.ndarray
) -> tuple[Ensemble, np.ndarray]:
    """Measure the boosted model's starting scores, and tell in which rows they are not the same."""
    epsilon = float(np.finfo(raw.dtype).eps)
    raw = raw.astype(np.float64).reshape(len(scores), -1)
    if raw.shape[1] == 1:
        raw = np.column_stack([0 * raw, raw])
    ensemble = replace(ensemble, base=(raw - scores)[0])
    counts = np.unique(ensemble.outputs, return_counts=True)[1]
    # Half an epsilon for each addition, once more for the base measured, and some for the link.
    error = (counts.max() + 8) * epsilon * (ensemble.magnitude + 1)
    has_softmax = raw.shape[1] > 2 and not defined_by(estimator).startswith("sklearn.")
    errors = np.full(len(ensemble.left), error / counts.min())
    misread = ~(np.abs(raw - scores - ensemble.base) <= error).all(axis=1)
    return replace(ensemble, error=errors, repeatable=not has_softmax), misread


def _nodes(tree: Any, threshold: np.ndarray, value: np.ndarray, output: int = -1) -> Nodes:
    left, right = tree.children_left, tree.children_right
    return Nodes(left, right, tree.feature, threshold, tree.missing_go_to_left, value, output)


def _votes(tree: Any) -> np.ndarray:
    return tree.value[:, 0].argmax(axis=1)[:, None] == np.arange(tree.value.shape[2])


def _sklearn_tree(estimator: Any, X: Any) -> list[Nodes]:
    tree = estimator.tree_
    return [_nodes(tree, last_double(tree.threshold), _votes(tree))]


def _sklearn_forest(estimator: Any, X: Any) -> list[Nodes]:
    trees = [member.tree_ for member in estimator.estimators_]
    return [_nodes(tree, last_double(tree.threshold), tree.value[:, 0]) for tree in trees]


def _gradient_boosting(estimator: Any, X: Any) -> list[Nodes]:
    if estimator.init not in (None, "zero"):
        raise ValueError(f"it starts from init={estimator.init!r}")
    trees, rate = [], estimator.learning_rate
    for stage in estimator.estimators_:
        for output, member in enumerate(stage, start=len(stage) == 1):
            tree = member.tree_
            trees.append(_nodes(tree, last_double(tree.threshold), rate * tree.value[:, 0], output))
    return trees


def _hist_gradient_boosting(estimator: Any, X: Any) -> list[Nodes]:
    categories = hist_categories(estimator)
    # The model moves its categorical columns to the front.
    order = np.array([*categories, *sorted(set(range(X.shape[1])) - set(categories))])
    trees = []
    for stage in estimator._predictors:
        for output, predictor in enumerate(stage, start=len(stage) == 1):
            nodes, edges = predictor.nodes, {}
            feature, missing_left = order[nodes["feature_idx"]], nodes["missing_go_to_left"]
            for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"]).tolist():
                known = categories[feature[node]]
                codes = np.arange(len(known))
                bitset = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
                is_left = (bitset[codes // 32] >> codes % 32) & 1 == 1
                is_numeric = all(isinstance(value, Real) for value in known)
                values = np.array(known if is_numeric else codes, dtype=np.float64)
                edges[node] = _lookup(values, is_left, missing_left[node])
            left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.intp))
            arrays = (nodes["right"].astype(np.intp), feature, nodes["num_threshold"], missing_left)
            trees.append(Nodes(left, *arrays, nodes["value"][:, None], output, edges))
    return trees


def _lookup(values: np.ndarray, is_left: np.ndarray, others_left: bool) -> np.ndarray:
    order = np.argsort(values)
    everything = [] if others_left else [-np.inf]
    return overridden(
        everything, np.nextafter(values[order], -np.inf), values[order], is_left[order]
    )


def _our_trees(estimator: Any, X: Any) -> list[Nodes]:
    members = getattr(estimator, "estimators_", [estimator])
    weights = np.asarray(getattr(estimator, "weights_", [1.0]))
    if weights[weights > 0].min() == weights.max():
        weights = (weights > 0) * 1.0  # equal sums of equal terms: ties are exact
    return [
        _nodes(member.tree_, member.tree_.threshold, weight * _votes(member.tree_))
        for member, weight in zip(members, weights, strict=True)
    ]


def _decision(estimator: Any, X: Any) -> np.ndarray:
    return estimator.decision_function(X)


def _lightgbm_scores(estimator: Any, X: Any) -> np.ndarray:
    return estimator.predict(X, raw_score=True)


def _xgboost_scores(estimator: Any, X: Any) -> np.ndarray:
    return estimator.predict(X, output_margin=True)


# By the class that defines predict: its reader and, if it is boosted, how to ask for raw scores.
_READERS: dict[str, tuple[Callable[..., list[Nodes]], Callable[..., np.ndarray] | None]] = {
    "skrobust.BaseTreeClassifier": (_our_trees, None),
    "skrobust.BaseForestClassifier": (_our_trees, None),
    "sklearn.BaseDecisionTree": (_sklearn_tree, None),
    "sklearn.ForestClassifier": (_sklearn_forest, None),
    "sklearn.GradientBoostingClassifier": (_gradient_boosting, _decision),
    "sklearn.HistGradientBoostingClassifier": (_hist_gradient_boosting, _decision),
    "xgboost.XGBClassifier": (xgboost_trees, _xgboost_scores),
    "lightgbm.LGBMClassifier": (lightgbm_trees, _lightgbm_scores),
}
