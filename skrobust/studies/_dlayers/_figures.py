"""The figures of the D-Layers study."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from skrobust.studies._dlayers._published import ATTACKS, BINNINGS, MODELS, SEARCHES, as_published
from skrobust.studies._dlayers._tables import HEADINGS, SIZES
from skrobust.studies._dlayers._timeline import PREFIX
from skrobust.studies._figures import draw_bars, panels, with_legend
from skrobust.studies._markdown import of_experiment, summarise

_MAX_TIMELINES = 6


def figures(results: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    if len(rows := of_experiment(results, "search")):
        yield "figure5_search", _bars(rows, SEARCHES, [*ATTACKS, "strongest"])
    if len(rows := of_experiment(results, "binning")):
        yield "figure9_binning", _bars(rows, BINNINGS, [*ATTACKS, "drift", "strongest"])
    if len(rows := of_experiment(results, "defences")):
        yield "figure6_defences", _bars(rows, MODELS, ["accuracy", *ATTACKS, "strongest", "proven"])
        yield "figure7_drift", _bars(rows, ["D1", "D2", "D2A3N", "ANN"], ["accuracy", "drift"])
    if len(rows := rows[rows["method"].isin(["ANN", "D2"])]):
        rows = rows[rows["dataset"].isin(rows["dataset"].unique()[:_MAX_TIMELINES])]
        yield "figure8_drift_timeline", _timelines(rows, ["drift", "accuracy"], with_training=True)
        stages = ["accuracy", "drift", "fgsm", "deepfool", "lowprofool", "strongest"]
        yield "figure10_attack_timeline", _timelines(rows, stages, with_training=False)


def _bars(rows: pd.DataFrame, methods: Iterable[str], metrics: list[str]) -> Any:
    """Draw a panel per size of data set, with the means over its sets and the majority's."""
    groups = {
        size: own for size, names in SIZES.items() if len(own := rows[rows["dataset"].isin(names)])
    }
    figure, axes = panels(len(groups), 2, (5.5, 2.8), sharey=True)
    for ax, (size, own) in zip(axes, groups.items(), strict=True):
        parts = {
            HEADINGS[metric]: summarise(
                own, {m: (m, as_published(m, metric)) for m in methods}, "dataset"
            )
            for metric in metrics
        }
        ours, published = (
            pd.DataFrame({heading: part[kind].mean() for heading, part in parts.items()}).T
            for kind in ("mean", "published")
        )
        draw_bars(ax, ours, published)
        if len(majority := own[(own["method"] == "majority") & (own["metric"] == "accuracy")]):
            level = majority.groupby("dataset")["value"].mean().mean()
            ax.axhline(level, color="black", linestyle=":", linewidth=1, label="majority")
        ax.set(title=f"{size} sets ({own['dataset'].nunique()})", ylim=(0, 1), ylabel="accuracy")
    return with_legend(figure)


def _timelines(rows: pd.DataFrame, stages: list[str], with_training: bool) -> Any:
    """Draw accuracy through training, if wanted, and then on each kind of test data in turn."""
    datasets = rows.groupby("dataset", sort=False)
    figure, axes = panels(datasets.ngroups, 3, (4.2, 2.6), sharey=True)
    start = 2 if with_training else 0
    for ax, (dataset, own) in zip(axes, datasets, strict=True):
        for method, scores in own.groupby("method", sort=False):
            means = scores.groupby("metric", sort=False)["value"].mean()
            x, y = [], []
            if with_training:
                curve = means[means.index.str.startswith(PREFIX)]
                epochs = curve.index.str.removeprefix(PREFIX).astype(int)
                x, y = list(start * epochs / epochs.max()), list(curve)
            for place, stage in enumerate(stages, start):
                x += [place + 0.05, place + 0.95]
                y += [means[as_published(str(method), stage)]] * 2
            ax.plot(x, y, color="tab:red" if method == "D2" else "tab:green", label=method)
            if method == "D2" and not with_training:
                level = means["accuracy"] - 0.25
                ax.axhline(level, color="tab:orange", linestyle="--", label="D2 clean, less 25%")
        ticks = {place + 0.5: HEADINGS[stage] for place, stage in enumerate(stages, start)}
        ticks |= {1: "training"} if with_training else {}
        ax.set_xticks(list(ticks), list(ticks.values()), fontsize="small")
        title = f"{dataset} †" if own["partial"].any() else dataset
        ax.set(title=title, ylim=(-0.02, 1.02), ylabel="accuracy")
    return with_legend(figure)
