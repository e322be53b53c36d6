"""The figures of the tree study."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from skrobust.studies._figures import draw_bars, panels, with_legend
from skrobust.studies._markdown import of_experiment, summarise
from skrobust.studies._trees._experiments import OURS
from skrobust.studies._trees._published import METHODS


def figures(results: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    if len(rows := of_experiment(results, "main")):
        yield "adversarial_accuracy", _accuracies(rows)
    for dataset, rows in of_experiment(results, "sweeps").groupby("dataset", sort=False):
        yield f"sweeps_{str(dataset).replace('-', '_')}", _sweeps(rows, str(dataset))


def _accuracies(rows: pd.DataFrame) -> Any:
    rows = rows.assign(dataset=rows["dataset"].mask(rows["partial"], rows["dataset"] + " †"))
    columns = {method: (method, "adversarial_accuracy") for method in (*METHODS, OURS)}
    ours, _, published = summarise(rows, columns, "dataset").values()
    starts = range(0, len(ours), 7)
    figure, axes = panels(len(starts), 1, (11, 2.6))
    for ax, start in zip(axes, starts, strict=True):
        draw_bars(ax, ours[start : start + 7], published[start : start + 7])
        ax.set(ylim=(0, 1), ylabel="exact adversarial accuracy")
    return with_legend(figure)


def _sweeps(rows: pd.DataFrame, dataset: str) -> Any:
    metrics = ["adversarial_accuracy", "sampled_regret", "fit_seconds"]
    columns = {metric: ("CoEvoRDT", metric) for metric in metrics}
    sweeps = rows.groupby("parameter", sort=False)
    figure, axes = panels(sweeps.ngroups, 4, (3.2, 2.4))
    for ax, (parameter, own) in zip(axes, sweeps, strict=True):
        means = summarise(own, columns, "setting")["mean"]
        ax.plot(means["adversarial_accuracy"], "o-", label="exact adversarial accuracy")
        ax.plot(means["sampled_regret"], "s-", label="sampled regret")
        ax.set(xlabel=parameter, ylim=(0, 1))
        ax.tick_params("x", labelsize="small")
        times = ax.twinx()
        times.plot(means["fit_seconds"], ":", color="grey", label="seconds (right axis)")
        times.set_ylim(bottom=0)
    figure.suptitle(f"The published CoEvoRDT on {dataset}")
    return with_legend(figure)
