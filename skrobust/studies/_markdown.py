"""Tidy results as Markdown tables. They have no headings, so that a page can include them."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

Columns = Mapping[str, tuple[str, str]]  # a heading, and the method and metric under it

ABSENT = "-"


def markdown(table: pd.DataFrame, align: str = "r") -> str:
    rule = "---:" if align == "r" else "---"
    lines = [
        [table.index.name or "", *table.columns],
        ["---", *[rule] * table.shape[1]],
        *table.itertuples(),
    ]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def code(text: str) -> str:
    return f"`{' '.join(text.replace('`', chr(39)).split())}`"


def captioned(caption: str, table: pd.DataFrame) -> str:
    return f"{caption}\n\n{markdown(table)}"


def named(name: str, caption: str, table: pd.DataFrame) -> tuple[str, str]:
    return name, captioned(caption, table)


def of_experiment(results: pd.DataFrame, *names: str) -> pd.DataFrame:
    return results[results["experiment"].isin(names)]


def summarise(results: pd.DataFrame, columns: Columns, index: str) -> dict[str, pd.DataFrame]:
    """Return tables of our mean over the folds, its standard error, and the published figure."""
    parts: dict[str, dict[str, pd.Series]] = {"mean": {}, "error": {}, "published": {}}
    for heading, (method, metric) in columns.items():
        own = results[(results["method"] == method) & (results["metric"] == metric)].groupby(index)
        # The first fit of a process also loads compiled code, which the median leaves out.
        parts["mean"][heading] = own["value"].agg("median" if metric == "fit_seconds" else "mean")
        parts["error"][heading] = own["value"].sem()
        parts["published"][heading] = own["published"].first()
    order = results[index].unique()
    return {name: pd.DataFrame(part).reindex(order) for name, part in parts.items()}


def compare(
    results: pd.DataFrame,
    columns: Columns,
    *,
    index: str = "dataset",
    groups: Mapping[str, Collection[str]] | None = None,
    errors: bool = False,
    digits: int = 3,
) -> pd.DataFrame:
    """Lay out "ours ± error (published)", and the mean of each group over its complete rows."""
    mean, error, published = summarise(results, columns, index).values()
    complete = mean.dropna(axis=1, how="all").dropna().index
    for group, names in (groups or {}).items():
        if len(rows := complete.intersection(list(names))) > 1:
            label = f"**{group} ({len(rows)})**"
            mean.loc[label], error.loc[label] = mean.loc[rows].mean(), np.nan
            published.loc[label] = published.loc[rows].mean(skipna=False)
    table = pd.DataFrame(ABSENT, mean.index, mean.columns).rename_axis(index.replace("_", " "))
    for row in mean.index:
        for heading, (_, metric) in columns.items():
            table.loc[row, heading] = _figure(
                mean.loc[row, heading],
                error.loc[row, heading] if errors else np.nan,
                published.loc[row, heading],
                digits,
                is_time=metric == "fit_seconds",
            )
    partial = results.loc[results["partial"], "dataset"].unique()
    return table.rename(index={name: f"{name} †" for name in partial})


def _figure(mean: float, error: float, published: float, digits: int, is_time: bool) -> str:
    if np.isnan(mean):
        return ABSENT
    text = f"{mean:.{2 if is_time else digits}f}"
    if not np.isnan(error):
        text += f" ± {error:.{digits}f}"
    if not np.isnan(published):
        text += f" ({published:.{0 if is_time else digits}f})"
    return text
