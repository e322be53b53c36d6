"""A tree as versioned JSON, which unlike a pickle is safe to open."""

import json
from typing import Any

import numpy as np

from skrobust._table import Schema
from skrobust.tree._base import FixedTreeClassifier
from skrobust.tree._import import as_our_tree
from skrobust.tree._structure import Tree

FORMAT, VERSION = "skrobust-tree", 1
MAX_DEPTH = 2000

# The arrays of a `Tree`: the kinds of JSON value that each may hold, and its dtype.
_ARRAYS = {
    "children_left": ("i", np.intp),
    "children_right": ("i", np.intp),
    "feature": ("i", np.intp),
    "threshold": ("if", np.float64),
    "missing_go_to_left": ("b", np.bool_),
    "value": ("if", np.float64),
    "weighted_n_node_samples": ("if", np.float64),
}


def to_json(model: Any) -> str:
    """Describe a fitted tree as JSON that `from_json` opens in this and every later release.

    The text holds what prediction needs: nodes, classes, column names and categories. It does not
    hold the settings or the history of the search.

    Parameters
    ----------
    model : tree classifier
        A fitted single tree, ours or scikit-learn's, of depth 2,000 or less.

    Returns
    -------
    str

    Examples
    --------
    >>> import json
    >>> from skrobust.tree import RobustTreeClassifier, to_json
    >>> text = to_json(RobustTreeClassifier().fit([[0]] * 5 + [[1]] * 5, [0] * 5 + [1] * 5))
    >>> json.loads(text)["tree"]["feature"]
    [0, -1, -1]
    """
    model = as_our_tree(model)
    _check_depth(model.tree_)
    schema = model._schema
    document = {
        "format": FORMAT,
        "version": VERSION,
        "classes": _plain(model.classes_.tolist()),
        "feature_names": None if schema.names is None else _plain(schema.names),
        "categories": [None if known is None else _plain(known) for known in schema.categories],
        "tree": {name: getattr(model.tree_, name).tolist() for name in _ARRAYS},
    }
    return json.dumps(document, allow_nan=False)


def from_json(text: str | bytes) -> FixedTreeClassifier:
    """Open what `to_json` wrote. Anything that is not a well-formed tree raises a ValueError.

    Parameters
    ----------
    text : str or bytes
        The JSON itself, not a path.

    Returns
    -------
    FixedTreeClassifier
        A tree that predicts as the stored one did.

    Examples
    --------
    >>> from skrobust.tree import RobustTreeClassifier, from_json, to_json
    >>> model = RobustTreeClassifier().fit([[0]] * 5 + [[1]] * 5, ["no"] * 5 + ["yes"] * 5)
    >>> from_json(to_json(model)).predict([[0.9]]).tolist()
    ['yes']
    """
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"from_json takes JSON text, and this is not: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f'This JSON is not from to_json: it lacks "format": "{FORMAT}".')
    if document.get("version") != VERSION:
        raise ValueError(
            f"The tree has format version {document.get('version')!r}, and this release reads "
            f"version {VERSION}. Upgrade skrobust."
        )
    classes = _distinct(document.get("classes"), "classes")
    _require(len(set(map(type, classes))) == 1, "classes must be of one type")
    names, categories = document.get("feature_names"), document.get("categories")
    if not isinstance(categories, list) or not categories:
        raise ValueError("Malformed tree: categories must have an entry per column.")
    schema = Schema(
        None if names is None else _distinct(names, "feature_names"),
        tuple(None if known is None else _distinct(known, "categories") for known in categories),
    )
    _require(names is None or len(names) == len(categories), "each column must have one name")
    tree = Tree(**{name: _array(document.get("tree"), name) for name in _ARRAYS})
    _check_nodes(tree, schema.n_columns, len(classes))
    _check_depth(tree)
    return FixedTreeClassifier._of(tree, schema, np.array(classes))


def _plain(values: Any) -> list[Any]:
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    for value in values:
        if not isinstance(value, str | int | float):
            raise TypeError(
                f"JSON cannot hold the label, name or category {value!r}. Use strings or numbers."
            )
    return values


def _require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(f"Malformed tree: {rule}.")


def _distinct(values: Any, name: str) -> tuple[Any, ...]:
    is_plain = isinstance(values, list) and all(isinstance(v, str | int | float) for v in values)
    _require(is_plain, f"{name} must be a list of strings or numbers")
    _require(len(set(values)) == len(values), f"{name} must not repeat a value")
    return tuple(values)


def _array(nodes: Any, name: str) -> np.ndarray:
    _require(isinstance(nodes, dict) and name in nodes, f"{name} is missing")
    kinds, dtype = _ARRAYS[name]
    try:
        array = np.array(nodes[name])
    except ValueError as error:
        raise ValueError(f"Malformed tree: {name} is not a regular array.") from error
    is_valid = array.dtype.kind in kinds and np.isfinite(array).all()
    _require(is_valid, f"{name} must hold finite values of type {np.dtype(dtype)}")
    return array.astype(dtype)


def _check_nodes(tree: Tree, n_columns: int, n_classes: int) -> None:
    n_nodes = tree.feature.size
    for name in _ARRAYS:
        shape = (n_nodes, 1, n_classes) if name == "value" else (n_nodes,)
        _require(getattr(tree, name).shape == shape, f"{name} must have shape {shape}")
    is_split = tree.children_left >= 0
    _require((is_split == (tree.children_right >= 0)).all(), "a node has one child")
    children = np.stack([tree.children_left, tree.children_right])[:, is_split]
    _require((children > np.flatnonzero(is_split)).all(), "a child must follow its parent")
    is_tree = np.array_equal(np.sort(children, axis=None), np.arange(1, n_nodes))
    _require(is_tree, "each node but the root must be the child of exactly one other")
    in_range = np.where(
        is_split, (tree.feature >= 0) & (tree.feature < n_columns), tree.feature < 0
    )
    _require(in_range.all(), "feature must be a column at a split, and negative at a leaf")
    are_shares = ((tree.value >= 0) & (tree.value <= 1)).all()
    _require(are_shares and np.allclose(tree.value.sum(axis=2), 1), "value must hold probabilities")
    _require((tree.weighted_n_node_samples >= 0).all(), "a node has a negative weight")


def _check_depth(tree: Tree) -> None:
    if tree.max_depth > MAX_DEPTH:
        raise ValueError(f"The tree has depth {tree.max_depth}, and the limit is {MAX_DEPTH}.")
