"""Views of a partition for the provers that do not read one yet."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from skrobust._victim._steps._stretches import Stretches, split_at_breakpoints
from skrobust.threat import Region


@dataclass(frozen=True, eq=False)
class Stops:
    """Raw `values` of one column, shared by all rows, and the `outputs` (n_values, n_features).

    `reachable` has shape (n_rows, n_values). `features` are the positions of the outputs.
    """

    features: np.ndarray
    values: np.ndarray
    outputs: np.ndarray
    reachable: np.ndarray


@dataclass(frozen=True, eq=False)
class Reach:
    """The features that some rows can be given.

    `clean`, `at_lower` and `at_upper`, of shape (n_rows, n_features), are the features of the
    region's `values`, `lower` and `upper`. Columns with choices, bins or encoders add `stops`.
    Each of these points is reachable, and each feature is monotone between neighbouring ones.
    In an `AnyOf` column they are all that is reachable.
    """

    clean: np.ndarray
    at_lower: np.ndarray
    at_upper: np.ndarray
    stops: dict[int, Stops]

    def box(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each feature's least and greatest value. This forgets one-hot groups."""
        points = [self.clean, self.at_lower, self.at_upper]
        low, high = np.minimum.reduce(points), np.maximum.reduce(points)
        for stops in self.stops.values():
            for outputs, reachable in zip(stops.outputs, stops.reachable.T, strict=True):
                cells = np.ix_(reachable, stops.features)
                low[cells] = np.minimum(low[cells], outputs)
                high[cells] = np.maximum(high[cells], outputs)
        return low, high


class ReachMixin:
    def breaks(self: Any, column: int, low: float, high: float) -> np.ndarray:
        return split_at_breakpoints(self, {column: Stretches(low, high)})[column].cuts

    def listed_values(self: Any, column: int, region: Region) -> np.ndarray | None:
        if self.link_that_needs_a_list(column) or self.table.schema.categories[column] is not None:
            return self.partition(region).pieces(column).first
        return None

    def reach(self: Any, region: Region, rows: Any) -> Reach:
        stops, partition = {}, self.partition(region)
        for column in partition.columns:
            pieces = partition.pieces(column)
            if len(pieces) == 1 and region.options(column) is None:
                continue
            lower, upper = region.interval([column])
            values = region.options(column)
            values = np.union1d(pieces.first, pieces.last) if values is None else values
            reachable = (lower <= values) & (values <= upper)
            if region.options(column) is not None:
                reachable = region.allows(column, values)
            if (used := reachable.any(axis=0)).any():
                outputs = self.probe(column, values[used])
                features = self.features_of(column)
                stops[column] = Stops(features, values[used], outputs, reachable[:, used])
        points = (region.values, region.lower, region.upper)
        clean, at_lower, at_upper = (self.transform(values, rows) for values in points)
        return Reach(clean, at_lower, at_upper, stops)


def piece_ends(breaks: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the first and last value of each piece, with shape (2, n_pieces)."""
    return np.array([[low, *np.nextafter(breaks, np.inf)], [*breaks, high]])


def column_limits(region: Region, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one column of ``region.lower`` and ``region.upper``, without computing the others."""
    lower, upper = region.interval([column])
    return lower[:, 0], upper[:, 0]
