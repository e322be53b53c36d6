"""A fitted tree as flat arrays."""

from dataclasses import dataclass

import numpy as np

from skrobust._support import kernel, stored_as


@stored_as("tree.Tree")
@dataclass(frozen=True, eq=False)
class Tree:
    """A binary tree in scikit-learn's layout. Node 0 is the root, and children follow parents.

    Attributes
    ----------
    children_left, children_right : ndarray of shape (node_count,)
        Negative at a leaf.
    feature : ndarray of shape (node_count,)
        Negative at a leaf.
    threshold : ndarray of shape (node_count,)
        A row goes left when ``x <= threshold`` in float64, in the units of the data. For a
        categorical column, ``x`` is the position in the classifier's ``categories_``.
    missing_go_to_left : ndarray of bool of shape (node_count,)
        Where a missing cell or an unknown category goes.
    value : ndarray of shape (node_count, 1, n_classes)
        Class probabilities. The first greatest is the prediction.
    weighted_n_node_samples : ndarray of shape (node_count,)
        The weight of the unperturbed training rows that reach the node.
    """

    children_left: np.ndarray
    children_right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray
    value: np.ndarray
    weighted_n_node_samples: np.ndarray

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return int((self.children_left < 0).sum())

    @property
    def labels(self) -> np.ndarray:
        """Each node's prediction, as a position in the classes."""
        return self.value[:, 0].argmax(axis=1)

    @property
    def max_depth(self) -> int:
        return int(self.depths().max())

    def depths(self) -> np.ndarray:
        """Return each node's distance from the root."""
        depths = np.zeros(self.node_count, dtype=np.intp)
        for node in np.flatnonzero(self.children_left >= 0):
            depths[[self.children_left[node], self.children_right[node]]] = depths[node] + 1
        return depths

    def apply(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Return the leaf of each float64 row, or of those at the positions `rows`."""
        if values.ndim != 2 or values.shape[1] <= self.feature.max():
            raise ValueError(f"The tree reads column {self.feature.max()}, got {values.shape}.")
        return _leaves_of(
            self.children_left,
            self.children_right,
            self.feature,
            self.threshold,
            self.missing_go_to_left,
            values,
            np.arange(len(values)) if rows is None else rows,
        )


def labelled_shares(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Turn class counts per node into shares whose greatest is at the node's label, if not -1.

    A robust label can differ from the majority of the clean rows. It is then lifted just above the
    majority, so that ``predict`` stays the argmax of ``predict_proba``.
    """
    counts = np.where(counts.any(axis=1, keepdims=True), counts, 1.0)
    nodes = np.flatnonzero(labels >= 0)
    rivals = counts[nodes]
    rivals[np.arange(len(nodes)), labels[nodes]] = 0
    counts[nodes, labels[nodes]] = np.maximum(
        counts[nodes, labels[nodes]], 1.01 * rivals.max(axis=1)
    )
    return counts / counts.sum(axis=1, keepdims=True)


@kernel
def _leaves_of(
    left: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
) -> np.ndarray:
    leaves = np.empty(len(rows), np.intp)
    for position, row in enumerate(rows):
        node = 0
        while left[node] >= 0:
            cell = values[row, feature[node]]
            goes_left = missing_left[node] if np.isnan(cell) else cell <= threshold[node]
            node = left[node] if goes_left else right[node]
        leaves[position] = node
    return leaves
