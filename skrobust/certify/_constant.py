"""Models that never look at a row."""

from typing import Any

import numpy as np

from skrobust._victim import Victim, defined_by
from skrobust.certify._prover import ROBUST
from skrobust.threat import Region


def is_constant(estimator: Any) -> bool:
    """Tell whether this is a DummyClassifier that does not draw at random."""
    is_dummy = defined_by(estimator) == "sklearn.DummyClassifier"
    return is_dummy and estimator.strategy in ("most_frequent", "prior", "constant")


class ConstantProver:
    """A row that is right stays right, whatever steps come first."""

    def __init__(self, victim: Victim, region: Region) -> None:
        self._values = region.values
        self.cells_per_row = region.values.shape[1]

    def attempt(
        self, rows: np.ndarray, labels: np.ndarray, effort: int, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return np.full(len(rows), ROBUST), self._values[rows]
