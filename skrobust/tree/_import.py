"""Reading a fitted tree, scikit-learn's or ours, as a `Tree` over given columns and classes."""

from typing import Any

import numpy as np

from skrobust._table import Schema
from skrobust.tree._base import BaseTreeClassifier
from skrobust.tree._structure import Tree

_LARGEST = np.finfo(np.float64).max


def import_tree(estimator: Any, schema: Schema, classes: np.ndarray) -> Tree:
    """Return a tree that predicts as `estimator` does on rows encoded by `schema`.

    Where our tree orders a column's categories otherwise than `schema`, its splits keep only their
    position in that order.
    """
    source = estimator.tree_
    names = getattr(estimator, "feature_names_in_", None)
    if estimator.n_features_in_ != schema.n_columns or (
        names is not None and schema.names is not None and tuple(names) != schema.names
    ):
        raise ValueError(f"{estimator!r} was fitted on other columns than those of X.")
    if source.value.shape[1] != 1:
        raise ValueError(f"{estimator!r} has several outputs; only one is supported.")
    known = classes.tolist()
    if unknown := [label for label in estimator.classes_.tolist() if label not in known]:
        raise ValueError(f"{estimator!r} predicts labels {unknown}, which y does not have.")
    value = np.zeros((source.node_count, 1, len(classes)))
    value[:, :, [known.index(label) for label in estimator.classes_.tolist()]] = source.value
    threshold, feature = source.threshold.copy(), source.feature.astype(np.intp)
    if not isinstance(estimator, BaseTreeClassifier):
        threshold = _float64_thresholds(threshold)
        for index in np.intersect1d(np.flatnonzero(schema.is_categorical), feature):
            if schema.categories[index] != (False, True):
                raise ValueError(
                    f"{estimator!r} reads {schema.describe(index)} as numbers, but X has "
                    "categories there. Convert the column to numbers."
                )
    return Tree(
        source.children_left.astype(np.intp),
        source.children_right.astype(np.intp),
        feature,
        threshold,
        source.missing_go_to_left.astype(bool),
        value,
        source.weighted_n_node_samples.copy(),
    )


def _float64_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """Return the greatest float64 ``x`` that passes scikit-learn's ``float32(x) <= threshold``."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        rounds_down = halfway.astype(np.float32) == below
        return np.minimum(np.where(rounds_down, halfway, np.nextafter(halfway, -np.inf)), _LARGEST)
