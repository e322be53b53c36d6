"""A tree's nodes in words, for the text and the drawing alike."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skrobust._learning import LARGEST
from skrobust._support import check_number
from skrobust.tree._import import as_our_tree


class Outline:
    """The nodes down to `max_depth`, and the words for them."""

    def __init__(
        self,
        model: Any,
        feature_names: Sequence[Any] | None,
        class_names: Sequence[Any] | None,
        max_depth: int | None,
        precision: int,
        show_missing: bool,
    ) -> None:
        check_number("max_depth", max_depth, integer=True, optional=True)
        check_number("precision", precision, low=1, high=17, integer=True)
        model = as_our_tree(model)
        self.tree, self.categories, self.labels = model.tree_, model.categories_, model.tree_.labels
        splits = np.flatnonzero(self.tree.children_left >= 0)
        self._parents = np.full(self.tree.node_count, -1)
        self._parents[self.tree.children_left[splits]] = splits
        self._parents[self.tree.children_right[splits]] = splits
        own_names = [model._schema.name(index) for index in range(len(self.categories))]
        self.feature_names = _names("feature_names", feature_names, own_names)
        self.class_names = _names("class_names", class_names, model.classes_.tolist())
        self.max_depth, self.precision, self.show_missing = max_depth, precision, show_missing

    def walk(self) -> Iterator[tuple[int, int, tuple[int, ...]]]:
        """Yield each shown node in preorder, with its depth and its shown children."""
        stack = [(0, 0)]
        while stack:
            node, depth = stack.pop()
            children = self.tree.children_left[node], self.tree.children_right[node]
            shown = () if children[0] < 0 or depth == self.max_depth else children
            yield node, depth, shown
            stack += [(child, depth + 1) for child in shown[::-1]]

    def conditions(self, node: int) -> list[str]:
        """Return what sends a row left, and what sends it right."""
        feature, threshold = self.tree.feature[node], self.tree.threshold[node]
        name, known = self.feature_names[feature], self.categories[feature]
        missing_side = 0 if self.tree.missing_go_to_left[node] else 1
        if threshold >= LARGEST and missing_side:
            return [f"{name} is present", f"{name} is missing"]
        self_evident = False
        if known is None:
            sides = [f"{name} {sign} {self._number(threshold)}" for sign in ("<=", ">")]
        else:
            codes = self._codes_at(node, feature)
            left, right = codes[codes <= threshold], codes[codes > threshold]
            parts = [[known[code] for code in side] for side in (left, right)]
            sides = [
                f"{name} is {part[0]}"
                if len(part) == 1
                else f"{name} in {{{', '.join(sorted(map(str, part)))}}}"
                for part in parts
            ]
            for side, part in enumerate(parts):
                if not part:
                    sides[side] = f"{name} is " + ("missing" if side == missing_side else "none")
                    self_evident |= side == missing_side
        sides[missing_side] += " or missing" * (self.show_missing and not self_evident)
        return sides

    def _codes_at(self, node: int, feature: int) -> np.ndarray:
        """Return the categories of a feature that the splits above `node` let through."""
        tree, codes = self.tree, np.arange(len(self.categories[feature] or ()))
        while (parent := self._parents[node]) >= 0:
            if tree.feature[parent] == feature:
                codes = codes[
                    (codes <= tree.threshold[parent]) == (tree.children_left[parent] == node)
                ]
            node = parent
        return codes

    def outcome(self, node: int) -> str:
        is_leaf = self.tree.children_left[node] < 0
        return f"class: {self.class_names[self.labels[node]]}" if is_leaf else "..."

    def _number(self, value: float) -> str:
        if 10**self.precision <= abs(value) < 1e16:  # rounding would hide whole units
            return f"{value:.1f}"
        return f"{value + 0.0:.{self.precision}g}"


def _names(parameter: str, given: Sequence[Any] | None, own: list[Any]) -> list[str]:
    if given is not None and len(given) != len(own):
        raise ValueError(f"{parameter} has {len(given)} names, but the tree has {len(own)}.")
    return [str(name) for name in (own if given is None else given)]
