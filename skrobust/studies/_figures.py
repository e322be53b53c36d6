"""What the two studies' figures share. They are drawn without pyplot, so no window ever opens."""

import math
from typing import Any

import numpy as np
import pandas as pd

from skrobust._support import import_optional


def panels(count: int, per_row: int, size: tuple[float, float], **shared: Any) -> tuple[Any, Any]:
    per_row = min(per_row, count)
    n_rows = math.ceil(count / per_row)
    figure = import_optional("matplotlib.figure", "Drawing a study's figures").Figure(
        (max(size[0] * per_row, 7), size[1] * n_rows + 0.7), layout="constrained"
    )
    axes = figure.subplots(n_rows, per_row, squeeze=False, **shared).ravel()
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
    for ax in axes[count:]:
        ax.remove()
    return figure, axes[:count]


def draw_bars(ax: Any, ours: pd.DataFrame, published: pd.DataFrame) -> None:
    """Draw a group of bars per row and a colour per column, and mark the published figures."""
    width, places = 0.85 / ours.shape[1], np.arange(len(ours))
    for number, column in enumerate(ours):
        x = places + (number - (ours.shape[1] - 1) / 2) * width
        ax.bar(x, ours[column], width, label=column)
        if published[column].notna().any():
            ax.plot(x, published[column], "kD", markersize=3.5, label="published")
    ax.set_xticks(places, ours.index, fontsize="small")
    ax.set_xlim(-0.5, len(ours) - 0.5)


def with_legend(figure: Any) -> Any:
    handles = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(
        handles.values(),
        handles.keys(),
        loc="outside lower center",
        ncols=max(min(len(handles), int(figure.get_figwidth() / 1.9)), 1),
        frameon=False,
        fontsize="small",
    )
    return figure
