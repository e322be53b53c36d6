"""Reading a fitted tree, scikit-learn's or ours, as a `Tree` over given columns and classes."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from skrobust._learning import LARGEST
from skrobust._support import last_double
from skrobust._table import Schema
from skrobust.tree._base import BaseTreeClassifier, FixedTreeClassifier
from skrobust.tree._structure import Tree


def single_tree(model: Any) -> Any:
    """Return `model`, unfrozen, if it is one classification tree."""
    estimator = model.estimator if isinstance(model, FrozenEstimator) else model
    if not isinstance(estimator, DecisionTreeClassifier | BaseTreeClassifier):
        raise TypeError(
            f"Expected a single classification tree, ours or scikit-learn's, got {model!r}. "
            "Take the tree out of its Pipeline, search or forest first."
        )
    return estimator


def as_our_tree(model: Any) -> BaseTreeClassifier:
    """Return a fitted tree of ours as it is, and scikit-learn's as one of ours."""
    model = single_tree(model)
    check_is_fitted(model, "tree_")
    if isinstance(model, BaseTreeClassifier):
        return model
    names = getattr(model, "feature_names_in_", None)
    schema = Schema(None if names is None else tuple(names), (None,) * model.n_features_in_)
    tree = import_tree(model, schema, model.classes_)
    return FixedTreeClassifier._of(tree, schema, model.classes_)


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
        threshold = np.minimum(last_double(threshold), LARGEST)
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
