"""The report as a matplotlib figure."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from skrobust._support import import_optional
from skrobust.audit._sections import COLOURS, MAX_FEATURES
from skrobust.audit._tables import FIGURES
from skrobust.audit._wording import printable

_MAX_CLASSES = 6
_MAX_LABEL = 36


def plot_tables(report: Any) -> Any:
    plt = import_optional("matplotlib.pyplot", "Plotting")
    accuracy, recall, drift, features = (
        report.to_frame(name) for name in ("accuracy", "recall", "drift", "features")
    )
    recall_title = "Recall per class"
    if len(recall) > _MAX_CLASSES * len(accuracy):
        recall_title = f"Recall of the {_MAX_CLASSES} weakest classes"
        recall = recall[recall["attacked"].groupby("model").rank("first") <= _MAX_CLASSES]
    per_model = MAX_FEATURES if len(accuracy) == 1 else MAX_FEATURES // 2
    features = features.groupby("model").head(per_model)
    verified = report.to_frame("verification").set_index("feature", append=True)
    verified = verified.groupby("model").head(per_model)
    panels = [
        (accuracy, "Accuracy", {name: name for name in FIGURES}),
        (recall, recall_title, {name: name for name in FIGURES}),
        (drift, "Accuracy under drift", {"accuracy": "drift"}),
        (features, "Share of attacks that use a feature", {"share": "attacked"}),
        (verified, "Proven recall if a feature cannot be faked", {"proven_recall": "proven"}),
    ]
    heights = [1.2 + 0.45 * len(recall), 1.0 + 0.24 * max(len(drift), len(features), 2)]
    heights.append(max(3.0, 1.0 + 0.24 * len(verified)))
    figure, axes = plt.subplots(
        3, 2, figsize=(11, min(sum(heights), 40)), height_ratios=heights, layout="constrained"
    )
    for ax, (table, title, series) in zip(axes.flat, panels, strict=False):
        ax.set_title(title, loc="left", fontsize="medium", fontweight="bold")
        _bars(ax, table.droplevel(0) if len(accuracy) == 1 < table.index.nlevels else table, series)
    _roc(axes[2, 1], report.to_frame("roc"))
    line = partial(axes[0, 0].axvline, color="black", linewidth=1)
    line(report.constant_baseline, linestyle=":", label="constant baseline")
    line(report.upper_bound, linestyle="--", label="upper bound for any model")
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False
    )
    return figure


def _bars(ax: Any, table: pd.DataFrame, series: dict[str, str]) -> None:
    """Draw a group of bars per line of `table`. `series` maps its columns to kinds of figure."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.set(xlim=(0, 1.02), ylim=(max(len(table), 1) - 0.5, -0.5))
    ax.set_yticks(range(len(table)), [_label(key) for key in table.index], parse_math=False)
    if table.empty:
        ax.text(0.5, 0, "none", ha="center", va="center", color="grey")
        return
    thickness = 0.75 / len(series)
    for place, (column, kind) in enumerate(series.items()):
        values = table[column]
        positions = np.arange(len(table)) + (place - (len(series) - 1) / 2) * thickness
        ax.barh(positions, values, thickness, color=COLOURS[kind], label=column)
        if f"{column}_low" in table:
            limits = table[f"{column}_low"], table[f"{column}_high"]
            ax.hlines(positions, *limits, color="black", linewidth=0.8)
        for position in positions[values.isna()]:
            missing = "cannot be certified" if kind == "proven" else "not measured"
            ax.text(0.01, position, missing, va="center", fontsize="x-small", color=COLOURS[kind])


def _roc(ax: Any, table: pd.DataFrame) -> None:
    """Draw each model's clean curve, and its proven one or else its attacked one."""
    ax.set_title("ROC curves", loc="left", fontsize="medium", fontweight="bold")
    if table.empty:
        ax.set_axis_off()
        return
    for place, (model, curves) in enumerate(table.groupby("model", sort=False)):
        worst = "proven" if "proven" in curves.index.unique("figure") else "attacked"
        for figure, style in [("clean", ":"), (worst, "-")]:
            points = curves[curves.index.get_level_values("figure") == figure].to_numpy()
            ax.plot(*points.T, style, color=f"C{place}", label=_label((model, figure)))
    ax.set(xlabel="False-positive rate", ylabel="Recall")
    legend(ax, fontsize="small", loc="lower right")


def line_style(kwargs: dict[str, Any]) -> dict[str, Any]:
    """Spell out a user's abbreviations, such as ``c`` and ``ls``, so that they override ours."""
    normalize = import_optional("matplotlib.cbook", "Plotting").normalize_kwargs
    return normalize(kwargs, import_optional("matplotlib.lines", "Plotting").Line2D)


def legend(ax: Any, **options: Any) -> None:
    """Name the lines, as plain text. matplotlib would leave out names that start with "_"."""
    named = [line for line in ax.lines if not line.get_label().startswith(("_child", "_noleg"))]
    for text in ax.legend(named, [line.get_label() for line in named], **options).get_texts():
        text.set_parse_math(False)


def _label(key: Any) -> str:
    parts = map(printable, key if isinstance(key, tuple) else [key])
    return ": ".join(p if len(p) <= _MAX_LABEL else f"{p[: _MAX_LABEL - 3]}..." for p in parts)
