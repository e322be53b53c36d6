"""The model under attack, and the rows on which it is attacked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d

from skrobust._table import Table
from skrobust.threat._region import Region

_CHUNK_CELLS = 2**17
_CHUNK_ROWS = 2048


def chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    size = int(np.clip(_CHUNK_CELLS // n_columns, 1, _CHUNK_ROWS))
    return (slice(start, start + size) for start in range(0, n_rows, size))


class Victim:
    """A fitted classifier that answers questions about encoded variants of a table's rows."""

    def __init__(self, model: Any, table: Table) -> None:
        self.model, self.table = model, table
        self.classes = getattr(model, "classes_", None)
        # A skorch network refuses any other precision than that of its weights.
        last_step = model[-1] if hasattr(model, "steps") else model
        self.needs_own_dtype = hasattr(last_step, "module_") and table.dtypes[0] == np.float32
        scorers = ["decision_function", "predict_proba"]
        self._scorer = next((name for name in scorers if hasattr(model, name)), None)
        if getattr(last_step, "decision_function_shape", None) == "ovo":
            self._scorer = "predict_proba" if hasattr(model, "predict_proba") else None
        if self.classes is None and hasattr(model, "predict"):
            self._scorer = None  # nothing tells which score belongs to which label

    @property
    def has_scores(self) -> bool:
        return self._scorer is not None

    def labels(self, y: Any) -> np.ndarray:
        """Return the labels as an array: `y`, or else the predictions for the clean rows."""
        values = self.table.values
        if y is None:
            rows = np.arange(len(values))
            parts = [self.predict(values[part], rows[part]) for part in chunks(*values.shape)]
            return np.concatenate(parts)
        y = column_or_1d(y, warn=True)
        check_consistent_length(values, y)
        if pd.isna(y).any():
            raise ValueError("Input y contains NaN or another missing label.")
        if self.classes is not None and (self.positions(y) < 0).all():
            raise ValueError(
                f"None of the labels in y, such as {y[:1].tolist()[0]!r}, is one of the model's "
                f"classes {np.asarray(self.classes).tolist()}."
            )
        return y

    def positions(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's position among the model's classes, or -1 if it has none."""
        if self.classes is None:
            return labels.astype(np.intp)
        position = {label: index for index, label in enumerate(np.asarray(self.classes).tolist())}
        codes, found = pd.factorize(labels)
        return np.array([position.get(label, -1) for label in found.tolist()])[codes]

    def predict(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if hasattr(self.model, "predict"):
            return self._ask("predict", points, rows).ravel()
        best = self._ask("predict_proba", points, rows).argmax(axis=1)
        return best if self.classes is None else np.asarray(self.classes)[best]

    def margins(self, points: np.ndarray, rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Return how far each label leads its best rival; 1 or -1 if the model gives no scores."""
        if self._scorer is None:
            return np.where(self.predict(points, rows) == labels, 1.0, -1.0)
        scores = self._ask(self._scorer, points, rows).astype(np.float64)
        if self._scorer == "predict_proba":
            scores = np.log(np.maximum(scores, 1e-300))  # keeps near-certain rows apart
        elif scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        own = np.arange(len(scores)), self.positions(labels)
        leads = scores[own]
        scores[own] = -np.inf
        return leads - scores.max(axis=1)

    def _ask(self, method: str, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        if self.needs_own_dtype:
            points = points.astype(np.float32)
        return np.asarray(getattr(self.model, method)(self.table.restore(points, rows)))


@dataclass(frozen=True, eq=False)
class Target:
    """Some rows of the victim's table: their positions, regions and true labels.

    Searches draw from ``default_rng(seed)`` the same numbers for every row, so that a row's result
    does not depend on which rows come with it.
    """

    victim: Victim
    rows: np.ndarray
    region: Region
    labels: np.ndarray
    seed: int

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: Any) -> Self:
        return replace(
            self, rows=self.rows[part], region=self.region[part], labels=self.labels[part]
        )

    def chunks(self, n_rows: int | None = None) -> Iterator[slice]:
        """Cut all the rows, or a list of `n_rows` of them, into pieces of bounded size."""
        return chunks(len(self) if n_rows is None else n_rows, self.region.values.shape[1])

    def is_wrong(self, points: np.ndarray, part: Any = slice(None)) -> np.ndarray:
        """Tell which `points`, one for each row of `part`, the model itself misclassifies."""
        if not len(points):
            return np.zeros(0, dtype=bool)
        return self.victim.predict(points, self.rows[part]) != self.labels[part]
