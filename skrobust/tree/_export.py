"""A tree for people to read, as text or as a drawing."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from skrobust._support import check_number, import_optional
from skrobust.tree._import import as_our_tree
from skrobust.tree._search._grid_kernels import LARGEST

_MAX_DRAWN_LEAVES = 256
_CHARACTERS_PER_LINE = 22


class _Outline:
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


def export_text(
    model: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = None,
    precision: int = 4,
    show_missing: bool = False,
) -> str:
    """Return a fitted tree's rules, in the units and categories of the data.

    Parameters
    ----------
    model : tree classifier
        A fitted single tree, ours or scikit-learn's.
    feature_names, class_names : list, default=None
        Names to show in place of those seen in training.
    max_depth : int, default=None
        Deeper branches are shown as ``...``.
    precision : int, default=4
        Significant digits of the thresholds.
    show_missing : bool, default=False
        Whether each split says which way a missing cell goes.

    Returns
    -------
    str

    Examples
    --------
    >>> import pandas as pd
    >>> from skrobust.tree import RobustTreeClassifier, export_text
    >>> X = pd.DataFrame({"amount": [100] * 5 + [900] * 5})
    >>> print(export_text(RobustTreeClassifier().fit(X, ["good"] * 5 + ["bad"] * 5)))
    |--- amount <= 500
    |   |--- class: good
    |--- amount > 500
    |   |--- class: bad
    """
    outline = _Outline(model, feature_names, class_names, max_depth, precision, show_missing)
    lines: list[str] = []
    condition_of: dict[int, str] = {}
    for node, depth, children in outline.walk():
        texts = [(depth - 1, condition_of[node])] if depth else []
        if children:
            condition_of.update(zip(children, outline.conditions(node), strict=True))
        else:
            texts.append((depth, outline.outcome(node)))
        lines += ["|   " * level + "|--- " + text for level, text in texts]
    return "\n".join(lines)


def plot_tree(
    model: Any,
    *,
    feature_names: Sequence[Any] | None = None,
    class_names: Sequence[Any] | None = None,
    max_depth: int | None = None,
    precision: int = 4,
    show_missing: bool = False,
    fontsize: float = 9,
    ax: Any = None,
) -> Any:
    """Draw a fitted tree, of at most 256 shown leaves. A row goes left where a condition holds.

    Parameters
    ----------
    model : tree classifier
        A fitted single tree, ours or scikit-learn's.
    feature_names, class_names, max_depth, precision, show_missing
        As in `export_text`.
    fontsize : float, default=9
        The size of the text.
    ax : matplotlib Axes, default=None
        Where to draw. None makes a figure that is large enough.

    Returns
    -------
    matplotlib Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from skrobust.tree import RobustTreeClassifier, plot_tree
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> ax = plot_tree(RobustTreeClassifier(threat=0.05).fit(X, y))
    """
    pyplot = import_optional("matplotlib.pyplot", "plot_tree")
    outline = _Outline(model, feature_names, class_names, max_depth, precision, show_missing)
    nodes = list(outline.walk())
    ends = [node for node, _, children in nodes if not children]
    if len(ends) > _MAX_DRAWN_LEAVES:
        raise ValueError(
            f"The tree has {len(ends)} leaves, and at most {_MAX_DRAWN_LEAVES} are drawn. "
            "Pass max_depth, or use export_text."
        )
    x: dict[int, float] = {node: position for position, node in enumerate(ends)}
    for node, _, children in nodes[::-1]:
        if children:
            x[node] = (x[children[0]] + x[children[1]]) / 2
    n_levels = max(depth for _, depth, _ in nodes) + 1
    if ax is None:
        size = np.array([1.3 * len(ends) + 1, 0.85 * n_levels + 0.3]) * fontsize / 9
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    style = {"ha": "center", "va": "center", "fontsize": fontsize, "parse_math": False}
    for node, depth, children in nodes:
        text = outline.conditions(node)[0] if children else outline.outcome(node)
        text = textwrap.fill(text, _CHARACTERS_PER_LINE, max_lines=3, placeholder=" ...")
        colour = np.ones(3)
        if outline.tree.children_left[node] < 0:
            text += f"\n{outline.tree.weighted_n_node_samples[node]:,.0f} rows"
            colour = 0.6 + 0.4 * np.array(pyplot.cm.tab10(outline.labels[node] % 10)[:3])
        box = {"boxstyle": "round", "facecolor": colour, "edgecolor": "0.4"}
        ax.text(x[node], -depth, text, bbox=box, **style)
        for child, answer in zip(children, ("yes", "no"), strict=False):
            ax.plot([x[node], x[child]], [-depth, -depth - 1], color="0.6", linewidth=1)
            if depth == 0:
                blank = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                ax.text((x[node] + x[child]) / 2, -0.5, answer, bbox=blank, **style)
    ax.set(xlim=(-0.7, len(ends) - 0.3), ylim=(0.5 - n_levels, 0.5))
    ax.set_axis_off()
    return ax
