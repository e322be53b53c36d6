"""The steps of a Pipeline as one map per raw column."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from skrobust._support import batches
from skrobust._table import Table
from skrobust._victim._bisect import last_before_crossing
from skrobust._victim._features import input_schema, read_features
from skrobust._victim._steps import Kind, Landmark, Origin, looked_up, trace
from skrobust.threat import Region

_CELLS_PER_PROBE = 2**22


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


class Preprocessing:
    """Encoded raw rows in, the final estimator's features out. Each depends on one raw column.

    Features are float64. If the final estimator takes categories, they are in its own codes.
    The steps compute in float64, unless `as_stored`: then raw values are first rounded to the
    table's dtypes, in which the steps then compute.

    Attributes
    ----------
    source : ndarray of shape (n_features,)
        The raw column of each feature.
    kind : ndarray of shape (n_features,)
        A `Kind` per feature. It is LOOKUP for all features of a categorical column.
    bends : ndarray of bool of shape (n_features,)
        Whether a feature may be neither constant nor straight between the `breaks` of its column.
    schema : Schema or None
        Those codes.
    """

    def __init__(
        self, steps: list[Any], estimator: Any, table: Table, *, as_stored: bool = False
    ) -> None:
        self._steps, self._estimator = steps, estimator
        self.table = table if as_stored or not steps else _in_double_precision(table)
        self._as_stored = as_stored
        self._origins = [
            Origin(column, Kind.IDENTITY if known is None else Kind.LOOKUP)
            for column, known in enumerate(table.schema.categories)
        ]
        sample = self.table.restore(table.values[:1], slice(1))
        given = self._through_steps(sample)  # first, so that a step names a column that it lacks
        self._origins = trace(steps, self._origins, lambda X: X, sample)
        self.schema = input_schema(estimator, given)
        if self.schema is not None:
            self.schema.encode(given)  # likewise for the estimator
            self._origins = looked_up(self._origins, self.schema.categories, self._through_steps)
        self.source = np.array([origin.column for origin in self._origins], dtype=np.intp)
        self.kind = np.array([origin.kind for origin in self._origins], dtype=np.intp)
        self.bends = np.array([origin.bends for origin in self._origins], dtype=bool)
        self.bends &= self.kind != Kind.STEPWISE

    def features_of(self, column: int) -> np.ndarray:
        """Return the positions of the features that a raw column feeds. There may be none."""
        return np.flatnonzero(self.source == column)

    def transform(self, values: np.ndarray, rows: Any = None) -> np.ndarray:
        """Return the features, not to be written to, of `values` for the table's `rows`."""
        if not self._steps and not self.kind.any():
            return values
        X = self._through_steps(self._container(values, rows))
        return read_features(self._estimator, X, self.schema)

    def final_input(self, n_rows: int) -> Any:
        """Return the first clean rows in the container that the final estimator is given."""
        X = self._through_steps(self.table.restore(self.table.values[:n_rows], slice(n_rows)))
        is_widened = isinstance(X, np.ndarray) and X.dtype.kind in "iu" and not self._as_stored
        return X.astype(np.float64) if is_widened else X

    def probe(self, column: int, values: np.ndarray) -> np.ndarray:
        """Return ``features_of(column)`` at each of the raw `values`, none of which is missing."""
        features = self.features_of(column)
        outputs = np.empty((len(values), len(features)))
        for batch in self._batches(len(values)):
            rows = np.full(len(values[batch]), self._anchors[column])
            points = self.table.values[rows]
            points[:, column] = values[batch]
            try:
                outputs[batch] = self.transform(points, rows)[:, features]
            except ValueError as error:
                raise ValueError(
                    f"The threat takes {self.table.schema.describe(column)} to values that the "
                    f"Pipeline refuses: {error}"
                ) from error
        return outputs

    def evaluate(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return each of `features` at the matching raw value of its column."""
        return self._evaluate(self.transform, self.source[features], features, values)

    def cuts(
        self, features: np.ndarray, thresholds: np.ndarray, ends: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pull tests ``feature <= threshold`` back to raw values, exactly.

        Each feature must be monotone between its raw `ends`, of shape (2, n_tests). Return the
        test's outcome at the first end, and the last raw value with that outcome.
        """
        return _crossings(lambda at, x: self.evaluate(features[at], x), thresholds, ends)

    def breaks(self, column: int, low: float, high: float) -> np.ndarray:
        """Return sorted raw values that part `low` to `high` into pieces with monotone features.

        Each break is the last value of its piece. A STEPWISE feature of bins is constant on each.
        """
        breaks = np.empty(0)
        for landmark in self._landmarks(column):
            function = self._intermediate(landmark, column)
            ends = piece_ends(breaks, low, high)
            if landmark.must_be_finite and not np.isfinite(function(None, ends.ravel())).all():
                raise ValueError(
                    f"The threat takes {self.table.schema.describe(column)} to values from {low} "
                    f"to {high}, for some of which {landmark.step!r} is undefined. Give it bounds."
                )
            ends = np.tile(ends, len(landmark.thresholds))
            thresholds = np.repeat(landmark.thresholds, len(breaks) + 1)
            cuts = _crossings(function, thresholds, ends)[1]
            breaks = np.union1d(breaks, cuts[cuts < high])
        return breaks

    def listed_values(self, column: int, region: Region) -> np.ndarray | None:
        """Return all the values that a column reaches, if the model takes no others; else None."""
        strict = [landmark for landmark in self._landmarks(column) if landmark.only_known]
        own = region.values[:, column]
        if not strict and self.table.schema.categories[column] is None:
            return None
        if column in region.budget.choices:
            return np.union1d(own[~np.isnan(own)], region.budget.choices[column])
        spans = np.unique(np.column_stack(column_limits(region, column))[~np.isnan(own)], axis=0)
        n_known = min(len(landmark.thresholds) for landmark in strict)
        if not region.budget.integer[column] or np.diff(spans).max() > n_known:
            raise ValueError(
                f"The threat moves {self.table.schema.describe(column)} freely, but "
                f"{strict[0].step!r} takes only the values that it has seen. Give the column "
                "AnyOf() or Fixed()."
            )
        return np.unique(np.concatenate([np.arange(low, high + 1) for low, high in spans]))

    def reach(self, region: Region, rows: Any) -> Reach:
        """Describe the features that `region`, which is that of the table's `rows`, leads to."""
        stops = {}
        for column in self.moving_columns(region):
            if not self._landmarks(column) and column not in region.budget.choices:
                continue
            lower, upper = region.lower[:, [column]], region.upper[:, [column]]
            values = self.listed_values(column, region)
            if column in region.budget.choices:
                values = region.budget.choices[column]
            elif values is None:
                breaks = self.breaks(column, np.nanmin(lower), np.nanmax(upper))
                values = np.union1d(breaks, np.nextafter(breaks, np.inf))
                if region.budget.integer[column]:
                    values = np.union1d(np.floor(breaks), np.floor(breaks) + 1)
            reachable = (lower <= values) & (values <= upper)
            if (used := reachable.any(axis=0)).any():
                outputs = self.probe(column, values[used])
                features = self.features_of(column)
                stops[column] = Stops(features, values[used], outputs, reachable[:, used])
        points = (region.values, region.lower, region.upper)
        clean, at_lower, at_upper = (self.transform(values, rows) for values in points)
        return Reach(clean, at_lower, at_upper, stops)

    def moving_columns(self, region: Region) -> list[int]:
        """Return the raw columns that the attacker can change and the final estimator reads."""
        columns = np.intersect1d(np.flatnonzero(region.budget.movable), self.source).tolist()
        missing = np.isnan(region.values[:1]).ravel()
        return [c for c in columns if not missing[c] or not np.isnan(region.values[:, c]).all()]

    def _through_steps(self, X: Any) -> Any:
        with np.errstate(all="ignore"):
            for step in self._steps:
                X = step.transform(X)
        return X

    def _landmarks(self, column: int) -> list[Landmark]:
        origins = (self._origins[feature] for feature in self.features_of(column))
        return list(dict.fromkeys(mark for origin in origins for mark in origin.landmarks))

    def _intermediate(self, landmark: Landmark, column: int) -> Callable[..., np.ndarray]:
        def transform(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):
                X = landmark.feed(self._container(values, rows))
            return read_features(None, _safe_indexing(X, [landmark.position], axis=1), None)

        return lambda _, x: self._evaluate(
            transform, np.full(len(x), column), np.zeros(len(x), dtype=np.intp), x
        )

    def _container(self, values: np.ndarray, rows: Any) -> Any:
        if self._as_stored and self._steps:
            values = values.copy()
            for column, dtype in enumerate(self.table.dtypes):
                cells = values[:, column]
                cells[:] = cells.astype(dtype) if dtype.kind == "f" else np.rint(cells)
        return self.table.restore(values, rows)

    @cached_property
    def _anchors(self) -> np.ndarray:
        """Per column, a row to write probes into: the fullest of those that have that cell."""
        present = ~np.isnan(self.table.values)
        by_fullness = np.argsort(-present.sum(axis=1), kind="stable")
        return by_fullness[present[by_fullness].argmax(axis=0)]

    def _batches(self, n_rows: int) -> list[slice]:
        width = max(len(self.source), self.table.schema.n_columns)
        return batches(n_rows, width, _CELLS_PER_PROBE)

    def _evaluate(
        self, transform: Any, columns: np.ndarray, outputs: np.ndarray, values: np.ndarray
    ) -> np.ndarray:
        """Evaluate in few rows: columns are independent, so a row carries a probe of each."""
        results = np.empty(len(values))
        for anchor in np.unique(self._anchors[columns]):
            probes = np.flatnonzero(self._anchors[columns] == anchor)
            probes = probes[np.lexsort((values[probes], columns[probes]))]
            column, value = columns[probes], values[probes]
            distinct = np.cumsum(np.r_[0, (np.diff(column) != 0) | (np.diff(value) != 0)])
            slots = distinct - distinct[np.searchsorted(column, column)]
            for batch in self._batches(slots.max() + 1):
                inside = (batch.start <= slots) & (slots < batch.stop)
                rows, at = np.full(batch.stop - batch.start, anchor), slots[inside] - batch.start
                points = self.table.values[rows]
                points[at, column[inside]] = value[inside]
                results[probes[inside]] = transform(points, rows)[at, outputs[probes[inside]]]
        return results


def piece_ends(breaks: np.ndarray, low: float, high: float) -> np.ndarray:
    """Return the first and last value of each piece, with shape (2, n_pieces)."""
    return np.array([[low, *np.nextafter(breaks, np.inf)], [*breaks, high]])


def column_limits(region: Region, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one column of ``region.lower`` and ``region.upper``, without computing the others."""
    lower, upper = region.budget.interval(region.values[:, [column]], region.attacked, [column])
    return lower[:, 0], upper[:, 0]


def _crossings(
    function: Callable[..., np.ndarray], thresholds: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    end_values = function(np.tile(np.arange(len(thresholds)), 2), ends.ravel()).reshape(2, -1)
    below = end_values <= thresholds
    cuts, crossing = ends[1].copy(), np.flatnonzero(below[0] != below[1])
    cuts[crossing] = last_before_crossing(
        lambda at, x: function(crossing[at], x),
        thresholds[crossing],
        ends[:, crossing],
        end_values[:, crossing],
    )
    return below[0], cuts


def _in_double_precision(table: Table) -> Table:
    narrow = [at for at, dtype in enumerate(table.dtypes) if dtype in (np.float16, np.float32)]
    if not narrow:
        return table
    source = table.source
    if isinstance(source, np.ndarray):
        source = table.values
    elif isinstance(source, pd.DataFrame):
        source = source.astype(dict.fromkeys(source.columns[narrow], np.float64))
    else:
        source = source.with_columns(source.to_series(at).cast(float) for at in narrow)
    return Table(source, table.schema, table.values)
