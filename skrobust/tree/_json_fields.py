"""Trees and lists as JSON values, and the checks that kernels rely on when they are read back."""

from typing import Any

import numpy as np

from skrobust.tree._structure import Tree

MAX_DEPTH = 2000

# The arrays of a `Tree`, and their types.
_ARRAYS: dict[str, type] = {
    "children_left": np.intp,
    "children_right": np.intp,
    "feature": np.intp,
    "threshold": np.float64,
    "missing_go_to_left": np.bool_,
    "value": np.float64,
    "weighted_n_node_samples": np.float64,
}
_JSON_KINDS = {np.intp: "i", np.float64: "if", np.bool_: "b"}
_MAX_SCORE = 1e50  # so that no sum of scores overflows


def require(condition: Any, rule: str) -> None:
    if not condition:
        raise ValueError(f"Malformed tree model: {rule}.")


def write_list(values: Any) -> list[Any]:
    """Return labels, names or categories as JSON values."""
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    for value in values:
        if not isinstance(value, str | int | float):
            raise TypeError(
                f"JSON cannot hold the label, name or category {value!r}. Use strings or numbers."
            )
    return values


def read_list(values: Any, name: str) -> tuple[Any, ...]:
    """Read distinct labels, names or categories."""
    is_plain = isinstance(values, list) and all(isinstance(v, str | int | float) for v in values)
    require(is_plain, f"{name} must be a list of strings or numbers")
    require(all(value == value for value in values), f"{name} must not hold NaN")
    require(len(set(values)) == len(values), f"{name} must not repeat a value")
    return tuple(values)


def read_array(fields: Any, name: str, dtype: type = np.float64) -> np.ndarray:
    """Read ``fields[name]`` as an array of finite values."""
    require(isinstance(fields, dict) and name in fields, f"{name} is missing")
    try:
        array = np.array(fields[name])
    except ValueError as error:
        raise ValueError(f"Malformed tree model: {name} is not a regular array.") from error
    is_valid = array.dtype.kind in _JSON_KINDS[dtype] and np.isfinite(array).all()
    require(is_valid, f"{name} must hold finite values of type {np.dtype(dtype)}")
    return array.astype(dtype)


def read_scores(fields: Any, name: str, length: int) -> np.ndarray:
    """Read ``fields[name]`` as `length` numbers that are safe to add up."""
    array = read_array(fields, name)
    require(array.shape == (length,), f"{name} must have length {length}")
    _check_size(array, name)
    return array


def write_tree(tree: Tree) -> dict[str, list[Any]]:
    _check_depth(tree)
    return {name: getattr(tree, name).tolist() for name in _ARRAYS}


def read_tree(fields: Any, n_columns: int, n_classes: int | None) -> Tree:
    """Read a tree whose nodes hold probabilities or, if `n_classes` is None, one raw score."""
    tree = Tree(**{name: read_array(fields, name, dtype) for name, dtype in _ARRAYS.items()})
    n_nodes = tree.feature.size
    for name in _ARRAYS:
        shape = (
            (n_nodes, 1, 1 if n_classes is None else n_classes) if name == "value" else (n_nodes,)
        )
        require(getattr(tree, name).shape == shape, f"{name} must have shape {shape}")
    _check_links(tree, n_columns)
    _check_depth(tree)
    if n_classes is None:
        _check_size(tree.value, "value")
    else:
        are_shares = ((tree.value >= 0) & (tree.value <= 1)).all()
        is_whole = are_shares and np.allclose(tree.value.sum(axis=2), 1)
        require(is_whole, "value must hold probabilities")
    require((tree.weighted_n_node_samples >= 0).all(), "a node has a negative weight")
    return tree


def _check_links(tree: Tree, n_columns: int) -> None:
    is_split = tree.children_left >= 0
    require((is_split == (tree.children_right >= 0)).all(), "a node has one child")
    children = np.stack([tree.children_left, tree.children_right])[:, is_split]
    require((children > np.flatnonzero(is_split)).all(), "a child must follow its parent")
    is_tree = np.array_equal(np.sort(children, axis=None), np.arange(1, tree.node_count))
    require(is_tree, "each node but the root must be the child of exactly one other")
    in_range = np.where(
        is_split, (tree.feature >= 0) & (tree.feature < n_columns), tree.feature < 0
    )
    require(in_range.all(), "feature must be a column at a split, and negative at a leaf")


def _check_depth(tree: Tree) -> None:
    if tree.node_count > 2 * MAX_DEPTH and tree.max_depth > MAX_DEPTH:
        raise ValueError(f"The tree has depth {tree.max_depth}, and the limit is {MAX_DEPTH}.")


def _check_size(scores: np.ndarray, name: str) -> None:
    require((np.abs(scores) <= _MAX_SCORE).all(), f"{name} must be within {_MAX_SCORE:g} of 0")
