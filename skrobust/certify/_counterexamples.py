"""Fit a prover's counterexamples to the user's container, and have the model confirm them."""

from typing import Any

import numpy as np

from skrobust._support import batches
from skrobust._victim import Victim
from skrobust.certify._prover import BROKEN, ROBUST, STUCK
from skrobust.threat import Region

_CELLS_PER_CHECK = 2**22


def round_to_dtypes(
    victim: Victim, region: Region, labels: np.ndarray, points: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Round `points` to the table's dtypes where they stay adversarial. Return the other rows."""
    failed = [rows[:0]]
    for chunk in _chunks(rows, points.shape[1]):
        rounded = region[chunk].storable(points[chunk], victim.table.dtypes)
        moved = (np.abs(rounded - points[chunk]) > 0).any(axis=1)
        if moved.any():
            chunk, rounded = chunk[moved], rounded[moved]
            fooled = victim.predict(rounded, chunk) != labels[chunk]
            points[chunk[fooled]] = rounded[fooled]
            failed.append(chunk[~fooled])
    return np.concatenate(failed)


def confirm(
    victim: Victim,
    region: Region,
    labels: np.ndarray,
    points: np.ndarray,
    verdicts: np.ndarray,
    exposed: np.ndarray,
) -> Any:
    """Return the final container, after withdrawing each counterexample that fails in it."""
    table = victim.table
    for chunk in _chunks(np.flatnonzero(exposed & (verdicts == BROKEN)), points.shape[1]):
        outside = chunk[~region[chunk].contains(points.take(chunk, axis=0))]
        verdicts[outside], points[outside] = STUCK, table.values[outside]
    while True:
        X_adv = points if table.values is table.source else table.restore(points)  # saves a copy
        wrong = victim.predict_container(X_adv) != labels
        refuted = np.flatnonzero(np.where(wrong, verdicts == ROBUST, verdicts == BROKEN))
        if not len(refuted):
            return X_adv
        # Withdrawing a row may narrow a column again, which can change the model's arithmetic.
        verdicts[refuted], points[refuted] = STUCK, table.values[refuted]


def _chunks(rows: np.ndarray, n_columns: int) -> list[np.ndarray]:
    return [rows[batch] for batch in batches(len(rows), n_columns, _CELLS_PER_CHECK)]
