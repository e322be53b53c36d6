"""The report's wording and formatted cells, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skrobust.audit._wording import MAX_LISTED

FIGURES = ("clean", "attacked", "proven")
COLOURS = {"clean": "#9aa5b1", "attacked": "#e08a1e", "proven": "#1f6fb2", "drift": "#5a9e7a"}
MAX_FEATURES = 8


class Share(NamedTuple):
    """A cell from 0 to 1. Its `kind` is a key of `COLOURS`."""

    kind: str
    value: float
    low: float = np.nan
    high: float = np.nan

    @property
    def figure(self) -> str:
        return "n/a" if np.isnan(self.value) else f"{self.value:.3f}"

    @property
    def interval(self) -> str:
        return "" if np.isnan(self.low) else f"[{self.low:.3f}, {self.high:.3f}]"

    def __str__(self) -> str:
        return f"{self.figure} {self.interval}".strip()


class Section(NamedTuple):
    """A table whose first `n_keys` columns say what a line is about."""

    title: str
    caption: str
    header: list[str]
    lines: list[list[Any]]
    n_keys: int = 1

    def without_repeats(self) -> Iterator[list[Any]]:
        """Yield the lines with keys left blank for as long as they repeat the line above."""
        above: list[Any] = []
        for line in self.lines:
            same = sum(line[: count + 1] == above[: count + 1] for count in range(self.n_keys))
            yield [""] * same + line[same:]
            above = line


def sections(report: Any) -> list[Section]:
    """Return those of the report's tables that have anything to show."""
    accuracy, recall, drift, features, examples = (
        report.to_frame(name) for name in ("accuracy", "recall", "drift", "features", "examples")
    )
    found = [
        Section(
            "Accuracy",
            "Attacked: right before and after the best attack found, an upper bound. Proven: right "
            f"whatever the attacker does, a lower bound. In brackets, {100 * report.confidence:g}% "
            "confidence intervals.",
            ["model", *FIGURES],
            [[model, *_shares(line)] for model, line in accuracy.iterrows()]
            + [
                [
                    "(constant baseline)",
                    *(Share(kind, report.constant_baseline) for kind in FIGURES),
                ],
                ["(upper bound for any model)", "", "", Share("proven", report.upper_bound)],
            ],
        ),
        Section(
            "Recall per class",
            "The same figures, over the rows of one class.",
            ["model", "class", "rows", *FIGURES],
            [[*key, int(line["rows"]), *_shares(line)] for key, line in recall.iterrows()],
        ),
        Section(
            "Accuracy under drift",
            "All rows drift together, and nobody attacks.",
            ["model", "drift", "accuracy", "change"],
            [
                [*key, Share("drift", *figures), change]
                for key, *figures, change in drift.itertuples()
            ],
        ),
        Section(
            "Features that the attacker uses",
            "The share of successful attacks that change the feature, once needless changes are "
            "undone.",
            ["model", "feature", "share"],
            [
                [*key, Share("attacked", share)]
                for key, share in features["share"].groupby("model").head(MAX_FEATURES).items()
            ],
        ),
        Section(
            "Examples",
            "Rows that were right and are now wrong. Other cells are unchanged.",
            ["model", "row", "prediction", "feature", "before", "after"],
            list(_example_lines(examples)),
            n_keys=3,
        ),
    ]
    return [section for section in found if section.lines]


def _shares(line: pd.Series) -> list[Share]:
    return [Share(name, line[name], line[f"{name}_low"], line[f"{name}_high"]) for name in FIGURES]


def _example_lines(examples: pd.DataFrame) -> Iterator[list[Any]]:
    for (model, _), changes in examples.groupby(["model", "example"], sort=False):
        for change in changes.head(MAX_LISTED).itertuples():
            keys = [model, str(change.row), f"{change.label} -> {change.prediction}"]
            yield [*keys, change.feature, *_told_apart(change.before, change.after)]
        if len(changes) > MAX_LISTED:
            yield [*keys, f"and {len(changes) - MAX_LISTED} more", "", ""]


def _told_apart(before: Any, after: Any) -> list[str]:
    """Format two cells, with as many digits as it takes to see that they differ."""
    if isinstance(before, float) and isinstance(after, float):
        for digits in range(7, 18):
            if f"{before:.{digits}g}" != f"{after:.{digits}g}":
                return [f"{before:.{digits}g}", f"{after:.{digits}g}"]
    return [str(before), str(after)]
