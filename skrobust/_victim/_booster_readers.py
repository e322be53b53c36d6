"""Read XGBoost's JSON and LightGBM's text. Both list nodes flatly, so nothing here recurses."""

import json
from typing import Any

import numpy as np
from scipy import sparse

from skrobust._support import last_double
from skrobust._victim._ensemble import MalformedTreeError, Nodes, overridden

_XGBOOST_OBJECTIVES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")
_LIGHTGBM_OBJECTIVES = ("binary", "cross_entropy", "multiclass")
_LIGHTGBM_ZERO = float(np.float32(1e-35))  # it reads anything this small as zero


def xgboost_document(estimator: Any) -> dict[str, Any]:
    return json.loads(estimator.get_booster().save_raw("json"))["learner"]


def xgboost_trees(estimator: Any, X: Any) -> list[Nodes]:
    """Return the trees that ``estimator.predict`` uses on input like `X`."""
    learner = xgboost_document(estimator)
    objective, booster = learner["objective"]["name"], learner["gradient_booster"]
    if callable(estimator.objective) or objective not in _XGBOOST_OBJECTIVES:
        raise ValueError(f"its objective is {estimator.objective!r}")
    if booster["name"] not in ("gbtree", "dart"):
        raise ValueError(f"its booster is {booster['name']!r}")
    if int(learner["learner_model_param"].get("num_target", 1)) != 1:
        raise ValueError("it has several targets")
    model = booster.get("gbtree", booster)["model"]
    n_trees = len(model["trees"])
    if "best_iteration" in learner["attributes"]:
        n_trees = model["iteration_indptr"][int(learner["attributes"]["best_iteration"]) + 1]
    weights = booster.get("weight_drop") or model.get("weight_drop") or [1.0] * n_trees
    missing: list[tuple[Any, Any]] = []
    if sparse.issparse(X):  # a cell that is not stored is missing
        missing.append((np.nextafter(0.0, -1), 0.0))
    if estimator.missing is not None and not np.isnan(estimator.missing):
        missing.append((_last_below(estimator.missing), last_double(np.float32(estimator.missing))))
    first_output = int(not objective.startswith("multi:"))
    outputs = _indexes(model["tree_info"])
    if (outputs < 0).any():
        raise MalformedTreeError("a class index is out of range")
    return [
        _xgboost_tree(model["trees"][at], outputs[at] + first_output, weights[at], missing)
        for at in range(n_trees)
    ]


def _xgboost_tree(tree: dict[str, Any], output: int, weight: float, missing: list[Any]) -> Nodes:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        raise ValueError("its leaves hold vectors, from multi_strategy='multi_output_tree'")
    left, right = _indexes(tree["left_children"]), _indexes(tree["right_children"])
    with np.errstate(over="ignore"):
        conditions = np.array(tree["split_conditions"], dtype=np.float32)
    threshold, default_left = _last_below(conditions), np.array(tree["default_left"], dtype=bool)
    edges = {}
    segments = (tree[f"categories_{part}"] for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*map(_indexes, segments), strict=True):
        codes = np.unique(_indexes(tree["categories"][start : start + size]))
        edges[int(node)] = overridden([], _last_below(codes), _last_below(codes + 1), False)
    for above, upto in missing:
        for node in np.flatnonzero(left >= 0).tolist():
            test = edges.get(node, threshold[[node]])
            if node in edges or default_left[node] != (upto <= threshold[node]):
                edges[node] = overridden(test, above, upto, default_left[node])
    value = conditions[:, None].astype(np.float64) * float(weight)
    feature = _indexes(tree["split_indices"])
    return Nodes(left, right, feature, threshold, default_left, value, int(output), edges)


def _last_below(threshold: Any) -> np.ndarray:
    """Return the greatest float64 x for which ``float32(x) < float32(threshold)``."""
    return last_double(np.nextafter(np.asarray(threshold, np.float32), np.float32(-np.inf)))


def _indexes(numbers: Any) -> np.ndarray:
    indexes = np.array(numbers, dtype=np.int64)
    if indexes.ndim != 1 or (np.abs(indexes.astype(float)) > 2**32).any():
        raise MalformedTreeError("an index is out of range")
    return indexes


def lightgbm_trees(estimator: Any, X: Any) -> list[Nodes]:
    """Return the trees that ``estimator.predict`` uses on input like `X`."""
    text = estimator.booster_.model_to_string().partition("\nend of trees")[0]
    header, *blocks = (
        dict(line.partition("=")[::2] for line in block.splitlines())
        for block in text.split("\nTree=")
    )
    objective = header.get("objective", "custom").partition(" ")[0]
    if callable(estimator.objective) or objective not in _LIGHTGBM_OBJECTIVES:
        raise ValueError(f"its objective is {objective!r}")
    if estimator.get_params().get("pred_early_stop"):
        raise ValueError("it has pred_early_stop")
    n_outputs = int(header["num_tree_per_iteration"])
    if n_outputs < 1 or len(blocks) % n_outputs:
        raise MalformedTreeError("the number of trees does not suit the number of classes")
    in_single = isinstance(X, np.ndarray) and X.dtype.kind != "f"  # as it reads integer arrays
    return [
        _lightgbm_tree(block, at % n_outputs + (n_outputs == 1), in_single)
        for at, block in enumerate(blocks)
    ]


def _lightgbm_tree(block: dict[str, str], output: int, in_single: bool) -> Nodes:
    if int(block.get("is_linear", 0)):
        raise ValueError("its leaves are linear models, from linear_tree=True")
    feature, decision, left, right, bounds, bitsets = (
        _indexes(block.get(name, "").split())
        for name in (
            *("split_feature", "decision_type", "left_child", "right_child"),
            *("cat_boundaries", "cat_threshold"),
        )
    )
    given, leaves = (np.array(block[key].split(), float) for key in ("threshold", "leaf_value"))
    is_tiny = (given >= -_LIGHTGBM_ZERO) & (given < _LIGHTGBM_ZERO)
    below_zero = np.nextafter(-_LIGHTGBM_ZERO, -1)
    threshold = np.where(is_tiny, np.where(given < 0, below_zero, _LIGHTGBM_ZERO), given)
    threshold = last_double(threshold) if in_single else threshold
    is_categorical, default_left, missing_type = decision & 1, decision & 2 > 0, decision >> 2 & 3
    missing_left = np.where(missing_type == 0, threshold >= 0, default_left) & ~is_categorical
    edges = {}
    for node in np.flatnonzero(is_categorical).tolist():
        start, stop = bounds[int(given[node])], bounds[int(given[node]) + 1]
        codes = np.flatnonzero(bitsets[start:stop, None] >> np.arange(32) & 1).astype(float)
        above = np.where(codes == 0, -1.0, np.nextafter(codes, -1))  # it truncates toward zero
        edges[node] = overridden([-np.inf], above, np.nextafter(codes + 1, -1), True)
    for node in np.flatnonzero((missing_type == 1) & ~is_categorical).tolist():
        edges[node] = overridden(threshold[[node]], below_zero, _LIGHTGBM_ZERO, default_left[node])
    if (np.append(left, right) >= len(feature)).any():
        raise MalformedTreeError("a child index is out of range")
    # Leaf i is written as -1 - i. Here the leaves follow the splits.
    left, right = (np.where(side < 0, len(feature) - 1 - side, side) for side in (left, right))
    value = np.append(np.zeros(len(feature)), leaves)[:, None]
    left, right, feature, threshold, missing_left = (
        np.append(array, np.full(len(leaves), -1))
        for array in (left, right, feature, threshold, missing_left)
    )
    return Nodes(left, right, feature, threshold, missing_left, value, output, edges)
