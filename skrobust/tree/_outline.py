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
        if known is None:
            sides = [f"{name} {sign} {self._number(threshold)}" for sign in ("<=", ">")]
        else:
            n_left = int((np.arange(len(known)) <= threshold).sum())
            sides = [
                f"{name} is {part[0]}"
                if len(part) == 1
                else f"{name} in {{{', '.join(sorted(map(str, part)))}}}"
                for part in (known[:n_left], known[n_left:])
            ]
        sides[missing_side] += " or missing" * self.show_missing
        return sides

    def outcome(self, node: int) -> str:
        is_leaf = self.tree.children_left[node] < 0
        return f"class: {self.class_names[self.labels[node]]}" if is_leaf else "..."

    def _number(self, value: float) -> str:
        if 10**self.precision <= abs(value) < 1e16:  # rounding would hide whole units
            return f"{value:.1f}"
        return f"{value:.{self.precision}g}"


def _names(parameter: str, given: Sequence[Any] | None, own: list[Any]) -> list[str]:
    if given is not None and len(given) != len(own):
        raise ValueError(f"{parameter} has {len(given)} names, but the tree has {len(own)}.")
    return [str(name) for name in (own if given is None else given)]
