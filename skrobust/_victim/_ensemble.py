"""Every tree model in one layout: scores that are sums over trees, of which the greatest wins."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

MAX_DEPTH = 10_000


class MalformedTreeError(ValueError):
    """A model's arrays do not describe a tree that can be walked safely."""


@dataclass(frozen=True, eq=False)
class Nodes:
    """One tree as a reader found it. Node 0 is the root, and `left` is negative at a leaf.

    A row goes left when ``x <= threshold`` in float64, unless the node is in `edges`: then it goes
    left when an even number of its sorted edges are below x. NaN follows `missing_left`.
    `value` has a column per class, or just one, which is added to class `output`.
    """

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    output: int = -1
    edges: dict[int, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Checked trees in shared arrays, which mean what those of `Nodes` do.

    Attributes
    ----------
    roots, outputs : ndarray of shape (n_trees,)
    parent : ndarray of shape (n_nodes,)
    splits : ndarray
        The nodes that can be reached and are not leaves.
    base : ndarray of shape (n_classes,)
        The scores before any tree.
    error : ndarray of shape (n_nodes,)
        The model's difference between two scores is off the exact one by at most the sum of these
        over the row's leaves. Where that is zero, a tie goes to the first class.
    repeatable : bool
        Whether the leaves that count for two classes settle which of them the model prefers. That
        is not so if threads add in any order, or if other classes share in the rounding.
    """

    roots: np.ndarray
    outputs: np.ndarray
    left: np.ndarray
    right: np.ndarray
    parent: np.ndarray
    splits: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    value: np.ndarray
    edges: dict[int, np.ndarray]
    base: np.ndarray
    error: np.ndarray
    repeatable: bool = True

    @classmethod
    def of(cls, trees: list[Nodes], n_features: int, n_classes: int) -> Self:
        """Join `trees`, or raise `MalformedTreeError`. Kernels rely on these checks."""
        _require(len(trees) > 0, "there are no trees")
        for tree in trees:
            _check_shapes(tree, n_classes)
        sizes = np.array([len(tree.left) for tree in trees])
        roots = sizes.cumsum() - sizes
        left, right, feature, threshold, missing_left, value = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("left", "right", "feature", "threshold", "missing_left", "value")
        )
        shift = np.repeat(roots, sizes)
        left, right = (np.where(left < 0, -1, side + shift) for side in (left, right))
        parent, splits = _walk(roots, left, right)
        _require(_within(feature[splits], n_features), "a feature index is out of range")
        edges = {
            int(root + node): points
            for root, tree in zip(roots, trees, strict=True)
            for node, points in tree.edges.items()
        }
        threshold = threshold.astype(np.float64)
        threshold[list(edges)] = 0
        _require(not np.isnan(threshold[splits]).any(), "a threshold is not a number")
        value = value.astype(np.float64, copy=False)
        value[left >= 0] = 0
        _require(np.abs(value).max() < 1e100, "a leaf's value is not a finite number")
        return cls(
            *(roots, np.array([tree.output for tree in trees]), left, right, parent, splits),
            *(feature, threshold, missing_left.astype(bool), value, edges),
            *(np.zeros(n_classes), np.zeros(len(left))),
        )

    @property
    def magnitude(self) -> float:
        """A bound on any score, and on any partial sum on the way to it."""
        largest = np.maximum.reduceat(np.abs(self.value).max(axis=1), self.roots)
        return float(np.bincount(self.outputs + 1, largest).max() + np.abs(self.base).max())

    def goes_left(self, nodes: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Apply the tests of `nodes` to `x`, which has a row of values for each."""
        left = x <= self.threshold[nodes, None]
        for at in np.flatnonzero(np.isin(nodes, list(self.edges))):
            left[at] = np.searchsorted(self.edges[nodes[at]], x[at]) % 2 == 0
        return np.where(np.isnan(x), self.missing_left[nodes, None], left)

    def scores(self, features: np.ndarray) -> np.ndarray:
        """Return the scores of a few rows."""
        nodes = np.tile(self.roots, (len(features), 1))
        while len((at := np.nonzero(self.left[nodes] >= 0))[0]):
            inner = nodes[at]
            left = self.goes_left(inner, features[at[0], self.feature[inner], None])[:, 0]
            nodes[at] = np.where(left, self.left[inner], self.right[inner])
        if self.outputs[0] < 0:
            return self.base + self.value[nodes].sum(axis=1)
        return self.base + self.value[nodes, 0] @ (self.outputs[:, None] == range(len(self.base)))


def overridden(edges: Any, above: Any, upto: Any, goes_left: Any) -> np.ndarray:
    """Change a test, given by its edges, on sorted disjoint intervals ``above < x <= upto``."""
    above, upto, goes_left = np.broadcast_arrays(np.atleast_1d(above), upto, goes_left)
    points = np.unique(np.concatenate([edges, above, upto, [-np.inf, np.inf]]))
    interval = np.searchsorted(upto, points[1:])
    is_inside = points[1:] > np.append(above, np.inf)[interval]
    before = np.searchsorted(edges, points[1:]) % 2 == 0
    left = np.where(is_inside, np.append(goes_left, False)[interval], before)
    return points[:-1][left != np.append(True, left[:-1])]


def _require(condition: Any, problem: str) -> None:
    if not condition:
        raise MalformedTreeError(problem)


def _within(indexes: np.ndarray, length: int) -> bool:
    return bool(((indexes >= 0) & (indexes < length)).all())


def _check_shapes(tree: Nodes, n_classes: int) -> None:
    n_nodes = len(tree.left)
    arrays = (tree.left, tree.right, tree.feature, tree.threshold, tree.missing_left)
    width = n_classes if tree.output < 0 else 1
    _require(
        n_nodes and all(array.shape == (n_nodes,) for array in arrays),
        "a tree's arrays differ in length",
    )
    _require(tree.value.shape == (n_nodes, width), "a tree has the wrong number of values")
    _require(tree.output < n_classes, "a class index is out of range")
    is_split = tree.left >= 0
    children = np.append(tree.left[is_split], tree.right[is_split])
    _require(_within(children, n_nodes), "a child index is out of range")
    _require(all(0 <= node < n_nodes for node in tree.edges), "a node index is out of range")


def _walk(roots: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent, and the splits that can be reached."""
    parent, seen = np.full(len(left), -1), np.zeros(len(left), dtype=bool)
    level = roots
    for _ in range(MAX_DEPTH + 1):
        seen[level] = True
        level = level[left[level] >= 0]
        if not len(level):
            return parent, np.flatnonzero(seen & (left >= 0))
        children, parents = np.append(left[level], right[level]), np.tile(level, 2)
        parent[children] = parents
        shared = (parent[children] != parents).any() or (left[level] == right[level]).any()
        _require(not shared and not seen[children].any(), "a tree has a cycle or a shared node")
        level = children
    raise MalformedTreeError(f"a tree is deeper than the limit of {MAX_DEPTH} levels")
