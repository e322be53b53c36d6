"""The structure of fitted transformers: which raw column each output comes from, and how.

No step's arithmetic is written again here. Values always come from its own ``transform``.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing  # public, despite its name

from skrobust._support import last_double
from skrobust._victim._unwrap import UnsupportedModelError, defined_by

Feed = Callable[[Any], Any]

_RISING_FUNCTIONS = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1),
    *(np.sqrt, np.cbrt, np.arcsinh, np.arctan, np.tanh),
)


class Kind(IntEnum):
    """How a feature follows a numeric raw column. A chain of steps has the greatest of theirs."""

    IDENTITY = 0
    AFFINE = 1
    MONOTONE = 2  # continuous, rising or falling
    STEPWISE = 3  # constant between cut-points
    LOOKUP = 4  # single values are treated on their own, as an encoder does


@dataclass(frozen=True, eq=False)
class Landmark:
    """Where something changes, told by an intermediate value: ``feed(raw rows)[:, position]``.

    What follows is monotone between the `thresholds`. If `must_be_finite`, the value is the output
    of a function with a limited domain. If `only_known`, `step` rejects values it has not seen.
    """

    step: Any
    feed: Feed
    position: int
    thresholds: np.ndarray
    must_be_finite: bool = False
    only_known: bool = False


@dataclass(frozen=True)
class Origin:
    """The history of one feature. It `bends` if any of its steps is MONOTONE."""

    column: int
    kind: Kind = Kind.IDENTITY
    landmarks: tuple[Landmark, ...] = ()
    bends: bool = False

    def then(self, kind: Kind, *landmarks: Landmark) -> "Origin":
        bends = self.bends or kind == Kind.MONOTONE
        return Origin(self.column, max(self.kind, kind), self.landmarks + landmarks, bends)


def trace(steps: list[Any], origins: list[Origin], feed: Feed, sample: Any) -> list[Origin]:
    """Follow `origins` through `steps`, whose input `feed` makes of raw rows like `sample`."""
    for step in steps:
        while defined_by(step, "__getattr__") == "sklearn.FrozenEstimator":
            step = step.estimator
        if step is None or step == "passthrough":
            continue
        origins, feed = _trace_step(step, origins, feed, sample), _after(step, feed)
        if np.shape(feed(sample))[1:] != (len(origins),):
            raise _opaque(step)
    return origins


def looked_up(origins: list[Origin], categories: Any, feed: Feed) -> list[Origin]:
    """Allow for a final estimator that takes some of its inputs as `categories`."""
    return [
        origin.then(Kind.LOOKUP, Landmark(None, feed, position, _either_side(known)))
        if known is not None and origin.kind != Kind.LOOKUP
        else origin
        for position, (origin, known) in enumerate(zip_longest(origins, categories[: len(origins)]))
    ]


def _after(step: Any, feed: Feed) -> Feed:
    return lambda X: step.transform(feed(X))


def _opaque(step: Any) -> UnsupportedModelError:
    name = type(step).__name__
    if function := getattr(step, "func", None):
        name += f"({getattr(function, '__name__', function)})"
    return UnsupportedModelError(f"The step {name} is not a known map of single columns")


def _trace_step(step: Any, origins: list[Origin], feed: Feed, sample: Any) -> list[Origin]:
    match defined_by(step, "transform").removeprefix("sklearn."):
        case "Pipeline":
            return trace([inner for _, inner in step.steps], origins, feed, sample)
        case "ColumnTransformer" | "FeatureUnion":
            return list(_side_by_side(step, origins, feed, sample))
        case "SelectorMixin":
            return [origins[position] for position in step.get_support(indices=True)]
        case "StandardScaler" | "RobustScaler" | "MinMaxScaler" | "MaxAbsScaler":
            kind = Kind.MONOTONE if getattr(step, "clip", False) else Kind.AFFINE
            return [origin.then(kind) for origin in origins]
        case "QuantileTransformer" | "PowerTransformer":
            return [origin.then(Kind.MONOTONE) for origin in origins]
        case "Binarizer":
            return [
                origin.then(Kind.STEPWISE, Landmark(step, _after(step, feed), at, np.zeros(1)))
                for at, origin in enumerate(origins)
            ]
        case "FunctionTransformer" if step.func is None:
            return origins
        case "FunctionTransformer" if step.func in _RISING_FUNCTIONS and not step.kw_args:
            output, none = _after(step, feed), np.empty(0)
            return [
                origin.then(Kind.MONOTONE, Landmark(step, output, at, none, must_be_finite=True))
                for at, origin in enumerate(origins)
            ]
        case "KBinsDiscretizer":
            return list(_binned(step, origins, feed))
        case "OneHotEncoder" | "OrdinalEncoder" | "TargetEncoder":
            return list(_encoded(step, origins, feed))
        case "SimpleImputer":
            origins = _with_marker(step, origins, feed)
            kept = ~pd.isna(step.statistics_) | step.keep_empty_features
            flagged = step.indicator_.features_ if step.add_indicator else []
            return [
                *(origin for origin, keep in zip(origins, kept, strict=True) if keep),
                *(origins[position].then(Kind.STEPWISE) for position in flagged),
            ]
        case "MissingIndicator":
            origins = _with_marker(step, origins, feed)
            return [origins[position].then(Kind.STEPWISE) for position in step.features_]
    raise _opaque(step)


def _side_by_side(step: Any, origins: list[Origin], feed: Feed, sample: Any) -> Iterator[Origin]:
    for name, branch, *selection in getattr(step, "transformers_", None) or step.transformer_list:
        if branch == "drop":
            continue
        positions = _selected(step, selection[0], feed(sample)) if selection else None
        if positions is None:
            outputs = trace([branch], origins, feed, sample)
        elif positions:
            chosen = [origins[position] for position in positions]
            outputs = trace([branch], chosen, _selecting(positions, feed), sample)
        else:
            continue
        is_weighted = name in (step.transformer_weights or {})
        yield from (origin.then(Kind.AFFINE) if is_weighted else origin for origin in outputs)


def _selected(step: Any, selection: Any, given: Any) -> list[int]:
    """Find a ColumnTransformer's columns in its input, where their order may have changed."""
    names = getattr(step, "feature_names_in_", None)
    numbered = pd.DataFrame([range(step.n_features_in_)], columns=names)
    positions = np.ravel(_safe_indexing(numbered, selection, axis=1)).astype(int).tolist()
    if names is None or not hasattr(given, "columns"):
        return positions
    return pd.Index(given.columns).get_indexer(names[positions]).tolist()


def _selecting(positions: list[int], feed: Feed) -> Feed:
    return lambda X: _safe_indexing(feed(X), positions, axis=1)


def _binned(step: Any, origins: list[Origin], feed: Feed) -> Iterator[Origin]:
    for position, origin in enumerate(origins):
        edges = np.nextafter(step.bin_edges_[position][1:-1].astype(np.float64), -np.inf)
        if step.dtype == np.float32:  # it rounds its input first
            edges = last_double(edges)
        binned = origin.then(Kind.STEPWISE, Landmark(step, feed, position, edges))
        yield from [binned] * (1 if step.encode == "ordinal" else step.n_bins_[position])


def _encoded(step: Any, origins: list[Origin], feed: Feed) -> Iterator[Origin]:
    is_strict = getattr(step, "handle_unknown", None) == "error"
    for position, origin in enumerate(origins):
        around = _either_side(step.categories_[position])
        only_known = is_strict and origin.kind != Kind.STEPWISE
        landmark = Landmark(step, feed, position, around, only_known=only_known)
        yield from [origin.then(Kind.LOOKUP, landmark)] * _encoded_width(step, position)


def _encoded_width(step: Any, position: int) -> int:
    if hasattr(step, "target_type_"):
        return len(step.classes_) if step.target_type_ == "multiclass" else 1
    if not hasattr(step, "drop_idx_"):
        return 1
    width = len(step.categories_[position])
    infrequent = getattr(step, "infrequent_categories_", None)
    if infrequent is not None and infrequent[position] is not None:
        width -= len(infrequent[position]) - 1
    return width - (step.drop_idx_ is not None and step.drop_idx_[position] is not None)


def _with_marker(step: Any, origins: list[Origin], feed: Feed) -> list[Origin]:
    """Allow for an imputer that takes a number, such as -1, to mean missing."""
    around = _either_side([step.missing_values])
    if not len(around):
        return origins
    return [
        origin.then(Kind.LOOKUP, Landmark(step, feed, position, around))
        for position, origin in enumerate(origins)
    ]


def _either_side(values: Any) -> np.ndarray:
    """Return thresholds that set each of the numbers among `values` apart."""
    numbers = np.array([value for value in values if isinstance(value, Real)], dtype=np.float64)
    numbers = numbers[np.isfinite(numbers)]
    return np.union1d(numbers, np.nextafter(numbers, -np.inf))
