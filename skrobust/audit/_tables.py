"""The layout of the report's tables, and the collection of their lines."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

FIGURES = ("clean", "attacked", "proven")

Line = dict[str, Any]

_INTERVALS = [f"{figure}_{end}" for figure in FIGURES for end in ("low", "high")]
_RECALLS = [f"{figure}_recall" for figure in FIGURES]
# Per table, its index and its columns. `Report.to_frame` says what they mean.
LAYOUT = {
    "accuracy": (["model"], [*FIGURES, "undecided", *_INTERVALS, *_RECALLS]),
    "recall": (["model", "class"], ["rows", *FIGURES, *_INTERVALS]),
    "performance": (["model", "measure"], [*FIGURES, *_INTERVALS]),
    "roc": (["model", "figure"], ["false_positive_rate", "recall"]),
    "effort": (
        ["model", "measure"],
        ["level", "rows", "flipped", "flipped_at_most", "attacked_recall", "proven_recall"],
    ),
    "verification": (
        ["model"],
        [
            *("feature", "proven_accuracy", "proven_recall", "attacked_recall", "gain"),
            *("shortlist", "shortlist_accuracy", "shortlist_recall"),
        ],
    ),
    "segments": (
        ["model", "segment"],
        ["rows", *FIGURES, "attacked_rows", *_RECALLS],
    ),
    "drift": (
        ["model", "drift"],
        [
            *("accuracy", "accuracy_low", "accuracy_high", "change", "recall", "auc", "flagged"),
            *("is_real", "audited_accuracy", "audited_recall", "audited_auc", "audited_flagged"),
        ],
    ),
    "column_drift": (["drift", "feature"], ["ks", "psi", "missing_before", "missing_after"]),
    "features": (["model", "feature"], ["share"]),
    "examples": (
        ["model", "example"],
        ["row", "label", "prediction", "feature", "before", "after"],
    ),
    "undecided": (["model"], ["row", "reason"]),
    "models": (["model"], ["threshold", "decision", "positive_class", "flagged"]),
    "parameters": (["model", "part"], ["class", "parameters"]),
}


def frame_of(table: str, lines: Iterable[Line] = ()) -> pd.DataFrame:
    """Return `lines` as the table of that name. A figure that a line lacks is NaN."""
    index, columns = LAYOUT[table]
    # Cells before and after are of any type, and must keep it.
    dtype = object if table == "examples" else None
    return pd.DataFrame(list(lines), columns=index + columns, dtype=dtype).set_index(index)
