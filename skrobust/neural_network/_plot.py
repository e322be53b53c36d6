"""Cut-points over histograms."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from skrobust._support import import_optional
from skrobust._table import Schema


def plot_cut_points(
    schema: Schema,
    values: np.ndarray,
    cut_points: list[np.ndarray],
    features: Sequence[Hashable] | None,
    ax: Any,
) -> np.ndarray:
    if features is None:
        indexes = np.flatnonzero(~schema.is_categorical)[:12].tolist()
    else:
        listed = features if np.iterable(features) and not isinstance(features, str) else [features]
        indexes = [schema.index(feature) for feature in listed]
    for index in indexes:
        if schema.is_categorical[index]:
            raise ValueError(
                f"There are no cut-points in {schema.describe(index)}: it has categories."
            )
    if not indexes:
        raise ValueError("There is no numeric column to plot.")
    axes = _new_axes(len(indexes)) if ax is None else np.ravel(ax)
    if len(axes) != len(indexes):
        raise ValueError(f"ax has {len(axes)} axes for {len(indexes)} features.")
    for panel, index in zip(axes, indexes, strict=True):
        panel.hist(values[~np.isnan(values[:, index]), index], bins=40, color="0.75")
        for cut in cut_points[index]:
            panel.axvline(cut, color="C0", linewidth=1)
        panel.set_xlabel(schema.name(index), parse_math=False)
        panel.set_ylabel("rows")
    return axes


def _new_axes(count: int) -> np.ndarray:
    pyplot = import_optional("matplotlib.pyplot", "Plotting")
    across = min(count, 3)
    down = math.ceil(count / across)
    figure = pyplot.figure(figsize=(3.4 * across, 2.4 * down), layout="constrained")
    return np.array([figure.add_subplot(down, across, place + 1) for place in range(count)])
