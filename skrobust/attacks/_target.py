"""The rows under attack, and what the model says about their variants."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from skrobust._support import Clock
from skrobust._victim import Differentiable, Victim
from skrobust.threat import Region

_CHUNK_CELLS = 2**17
_CHUNK_ROWS = 2048
_NO_LIMIT = Clock(None)


def chunks(n_rows: int, n_columns: int) -> Iterator[slice]:
    size = int(np.clip(_CHUNK_CELLS // n_columns, 1, _CHUNK_ROWS))
    return (slice(start, start + size) for start in range(0, n_rows, size))


def predicted_labels(victim: Victim) -> np.ndarray:
    """Return the position in the victim's classes of its prediction for each clean row."""
    values = victim.table.values
    return np.concatenate([victim.predict(values[part], part) for part in chunks(*values.shape)])


def leads(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return by how much each row's label leads each class; infinity for the label itself."""
    own = np.arange(len(scores)), labels
    gaps = scores[own][:, None] - scores
    gaps[own] = np.inf
    return gaps


@dataclass(frozen=True, eq=False)
class Target:
    """Some rows of the victim's table.

    Attributes
    ----------
    victim : Victim
    rows : ndarray
        Their positions in the table.
    region : Region
    labels : ndarray
        The position of each true label in ``victim.classes``.
    seed : int
        Searches draw the same numbers for every row, so that a row's result does not depend on
        which rows come with it.
    differentiable : Differentiable or None
        The victim's gradients, for the attacks that use them.
    clock : Clock
        Searches give up when it runs out.
    """

    victim: Victim
    rows: np.ndarray
    region: Region
    labels: np.ndarray
    seed: int
    differentiable: Differentiable | None = None
    clock: Clock = _NO_LIMIT

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: Any) -> Self:
        return replace(
            self, rows=self.rows[part], region=self.region[part], labels=self.labels[part]
        )

    @property
    def is_late(self) -> bool:
        return not self.clock.left

    @property
    def has_scores(self) -> bool:
        return any(
            hasattr(self.victim.model, name) for name in ["predict_proba", "decision_function"]
        )

    def chunks(self, positions: np.ndarray) -> list[np.ndarray]:
        """Cut `positions` of rows into pieces of bounded size."""
        return [positions[part] for part in chunks(len(positions), self.region.values.shape[1])]

    def is_wrong(self, points: np.ndarray, part: Any = slice(None)) -> np.ndarray:
        """Tell which `points`, one for each row of `part`, the model itself misclassifies."""
        if not len(points):
            return np.zeros(0, dtype=bool)
        return self.victim.predict(points, self.rows[part]) != self.labels[part]

    def margins(self, points: np.ndarray, part: Any = slice(None)) -> np.ndarray:
        """Return how far the label leads its best rival; 1 or -1 for a model without scores."""
        if not self.has_scores:
            return np.where(self.is_wrong(points, part), -1.0, 1.0)
        scores = self.victim.scores(points, self.rows[part])
        if hasattr(self.victim.model, "predict_proba"):
            scores = np.log(np.maximum(scores, 1e-300))  # keeps near-certain rows apart
        return leads(scores, self.labels[part]).min(axis=1)
