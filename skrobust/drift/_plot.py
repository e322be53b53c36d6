"""Plots with one panel per numeric column."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from skrobust._support import import_optional
from skrobust._table import Schema

_STYLES = {"training": ("0.7", "-", 4), "now": ("C3", "-", 1.5), "aligned": ("C0", "--", 1.5)}


def column_panels(
    schema: Schema, features: Sequence[Hashable] | None, default: list[int], ax: Any
) -> list[tuple[int, Any]]:
    """Pair the position of each of `features` with axes that bear its name: `ax`, or new ones."""
    if features is None:
        indexes = default
    else:
        listed = features if np.iterable(features) and not isinstance(features, str) else [features]
        indexes = [schema.index(feature) for feature in listed]
    for index in indexes:
        if schema.is_categorical[index]:
            raise ValueError(
                f"Only numbers are plotted, but {schema.describe(index)} has categories."
            )
    if not indexes:
        raise ValueError("There is no numeric column to plot.")
    axes = _new_axes(len(indexes)) if ax is None else np.ravel(ax)
    if len(axes) != len(indexes):
        raise ValueError(f"ax has {len(axes)} axes for {len(indexes)} features.")
    for panel, index in zip(axes, indexes, strict=True):
        panel.set_xlabel(schema.name(index), parse_math=False)
    return list(zip(indexes, axes, strict=True))


def plot_distributions(panel: Any, curves: dict[str, np.ndarray], ks: float, psi: float) -> None:
    """Draw cumulative distributions, without the outermost cells, which would squeeze the rest."""
    shares = np.linspace(0.005, 0.995, 199)
    for label, cells in curves.items():
        if not np.isnan(cells).all():
            color, style, width = _STYLES[label]
            points = np.nanquantile(cells, shares)
            panel.plot(points, shares, label=label, color=color, linestyle=style, linewidth=width)
    panel.set(title=f"KS {ks:.2f}, PSI {psi:.2f}", ylabel="share at or below")
    panel.legend(loc="lower right", frameon=False)


def _new_axes(count: int) -> np.ndarray:
    pyplot = import_optional("matplotlib.pyplot", "Plotting")
    across = min(count, 3)
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(3.4 * across, 2.4 * down), layout="constrained")
    return np.array([figure.add_subplot(down, across, place + 1) for place in range(count)])
