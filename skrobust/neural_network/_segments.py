"""Whether a batch is a segment of the training population, such as ``X[X.age > 60]``."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from skrobust._learning import Sample
from skrobust.neural_network._drift_check import DriftCheck
from skrobust.neural_network._frozen import FrozenNetwork

_MIN_ROWS = 80  # with fewer, a real drift would often pass for a filter
_MAX_ROWS = 2000
_MAX_CELLS = 1 << 19
_MAX_FILTERS = 4
_BY_CHANCE = 1e-3
_FALSE_ALARMS = 0.01


@dataclass(frozen=True, eq=False)
class Segments:
    """A few training rows of equal weight, to apply a batch's apparent filter to."""

    values: np.ndarray
    labels: np.ndarray

    @classmethod
    def of(cls, sample: Sample) -> Self:
        most = min(_MAX_ROWS, max(_MAX_CELLS // sample.values.shape[1], 200))
        size, mass = min(most, round(sample.class_sizes.sum())), sample.weights.cumsum()
        rows = np.searchsorted(mass, (np.arange(size) + 0.5) / size * mass[-1])
        return cls(sample.values[rows], sample.labels[rows])

    def explain(self, values: np.ndarray, network: FrozenNetwork) -> bool:
        """Tell whether a filter on one column, or on the prediction, accounts for the batch.

        A filter moves the columns that go with the filtered one, and a drift does not.
        """
        cells = values[:, ~network.schema.is_categorical]
        telling = [
            kept
            for kept in self._filters(values, network)
            if kept.sum() >= _MIN_ROWS and kept.mean() ** len(values) < _BY_CHANCE
        ]
        for kept in sorted(telling, key=np.count_nonzero)[:_MAX_FILTERS]:
            weights = np.ones(kept.sum())
            segment = Sample.of(network.schema, self.values[kept], self.labels[kept], weights)
            check = DriftCheck.of(segment, np.empty((cells.shape[1], 0)))
            if not check.drifted(cells, _FALSE_ALARMS)[0].any():
                return True
        return False

    def _filters(self, values: np.ndarray, network: FrozenNetwork) -> Iterator[np.ndarray]:
        """Yield which of our rows pass each of the narrowest filters that the batch passes."""
        ours, theirs = (network.logits(rows).argmax(axis=1) for rows in (self.values, values))
        yield np.isin(ours, theirs)
        for ours, theirs, known in zip(
            self.values.T, values.T, network.schema.categories, strict=True
        ):
            if known is None:
                kept = (np.fmin.reduce(theirs) <= ours) & (ours <= np.fmax.reduce(theirs))
            else:
                kept = np.isin(ours, theirs)
            yield kept | (np.isnan(ours) & np.isnan(theirs).any())
