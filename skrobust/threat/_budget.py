"""A threat resolved against reference data: plain numbers per column."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from skrobust._support import stored_as
from skrobust._table import MAX_CATEGORIES, Schema, Table
from skrobust.threat._model import (
    ThreatModel,
    as_threat,
    missing_reference,
    read_bounds,
    reference_need,
)
from skrobust.threat._rules import Absolute, AnyOf, Relative, Rule

# 29% of 100 is 28.999999999999996 in floating point, and must still allow a move of 29.
_WHOLE_MOVE_SLACK = 1 + 1e-12


@stored_as("threat.Budget")
@dataclass(frozen=True, eq=False)
class Budget:
    """How each column may move. It holds no rows, so that it is cheap to keep.

    Attributes
    ----------
    schema : Schema
        The reference's columns. Encode rows with ``Table.of(X, budget.schema)``.
    down, up : ndarray of shape (n_columns,)
        The largest moves, in the column's units or, where `relative`, as a share of the cell.
    relative, integer : ndarray of bool
    low, high : ndarray
        The bounds.
    choices : dict
        Per `AnyOf` column, the sorted encoded values that a cell may take besides its own.
    attacked_classes : tuple or None
    """

    schema: Schema
    down: np.ndarray
    up: np.ndarray
    relative: np.ndarray
    integer: np.ndarray
    low: np.ndarray
    high: np.ndarray
    choices: dict[int, np.ndarray]
    attacked_classes: tuple[Any, ...] | None

    @property
    def movable(self) -> np.ndarray:
        """Which columns the attacker can change at all."""
        movable = (self.down > 0) | (self.up > 0)
        movable[list(self.choices)] = True
        return movable

    def attacked(self, y: Any, classes: Any) -> np.ndarray:
        """Tell which rows are attacked, given their labels and all the labels that there are."""
        if self.attacked_classes is None:
            return np.ones(len(y), dtype=bool)
        known = np.asarray(classes).tolist()
        unknown = [label for label in self.attacked_classes if label not in known]
        if unknown:
            raise ValueError(f"attacked_classes has unknown labels {unknown}; known are {known}.")
        attacked = [label for label in known if label in self.attacked_classes]
        return np.isin(np.asarray(y), attacked)

    def interval(
        self, values: np.ndarray, attacked: np.ndarray, columns: Any = slice(None)
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and greatest reachable value of each cell; NaN for a missing one.

        `values` has only the given `columns` (a slice or positions).
        """
        indexes = np.arange(self.schema.n_columns)[columns]
        down, up, integer = self.down[columns], self.up[columns], self.integer[columns]
        if self.relative[columns].any():
            magnitude = np.where(self.relative[columns], np.abs(values), 1.0)
            down, up = down * magnitude, up * magnitude
        if integer.any():
            self._require_whole(values[:, integer], indexes[integer])
            down = np.where(integer, np.floor(down * _WHOLE_MOVE_SLACK), down)
            up = np.where(integer, np.floor(up * _WHOLE_MOVE_SLACK), up)
        lower, upper = values - down, values + up
        if np.isfinite(self.low[columns]).any():
            np.minimum(np.maximum(lower, self.low[columns], out=lower), values, out=lower)
        if np.isfinite(self.high[columns]).any():
            np.maximum(np.minimum(upper, self.high[columns], out=upper), values, out=upper)
        for position in np.flatnonzero(np.isin(indexes, list(self.choices))):
            options = self.choices[indexes[position]]
            lower[:, position] = np.minimum(values[:, position], options[0])
            upper[:, position] = np.maximum(values[:, position], options[-1])
        if not attacked.all():
            lower[~attacked] = upper[~attacked] = values[~attacked]
        return lower, upper

    def _require_whole(self, values: np.ndarray, indexes: np.ndarray) -> None:
        fractional = (values > np.floor(values)).any(axis=0)
        if fractional.any():
            column = self.schema.describe(int(indexes[fractional.argmax()]))
            raise ValueError(f"The rule for {column} has integer=True, but it holds fractions.")


def split_reference(reference: Any) -> tuple[Any, Any]:
    """Split a ``reference=`` argument, which is X or ``(X, y)``, into X and y (or None)."""
    if isinstance(reference, tuple) and len(reference) == 2 and np.ndim(reference[0]) == 2:
        return reference
    return reference, None


def resolve(threat: Any, reference: Any, X: Any = None) -> Budget:
    """Resolve a `threat` parameter against `reference`: a Table, X, ``(X, y)`` or None.

    Without a reference, only the names and kinds of the columns of `X` are read, and a threat that
    needs more is refused.
    """
    threat = as_threat(threat)
    reference, _ = split_reference(reference)
    if reference is None:
        schema, values = Schema.of(X), None
    else:
        table = reference if isinstance(reference, Table) else Table.of(reference)
        schema, values = table.schema, table.values
        if schema.names is None and hasattr(X, "columns"):
            schema = Schema(tuple(X.columns), schema.categories)
            if len(X.columns) != schema.n_columns:
                raise ValueError(
                    f"X has {len(X.columns)} columns, the reference {values.shape[1]}."
                )
    rules = _rules_by_index(threat, schema)
    down = _default_moves(threat, schema, values, rules)
    up = down.copy()
    relative, integer = np.zeros((2, schema.n_columns), dtype=bool)
    low, high = _bounds(threat, schema)
    choices = {}
    for index, rule in rules.items():
        if isinstance(rule, Absolute | Relative):
            if schema.categories[index] is not None:
                raise ValueError(
                    f"{rule!r} needs numbers, but {schema.describe(index)} holds categories. "
                    "Use AnyOf() or Fixed()."
                )
            down[index], up[index] = rule.down, rule.down if rule.up is None else rule.up
            relative[index], integer[index] = isinstance(rule, Relative), rule.integer
        elif isinstance(rule, AnyOf):
            options = _options(threat, rule, schema, values, index)
            options = options[(low[index] <= options) & (options <= high[index])]
            if len(options):
                choices[index] = options
            if values is None and schema.categories[index] is not None:
                schema = schema.with_categories(index, rule.categories)
    low, high = np.where(integer, np.ceil(low), low), np.where(integer, np.floor(high), high)
    attacked = None if threat.attacked_classes is None else tuple(threat.attacked_classes)
    return Budget(schema, down, up, relative, integer, low, high, choices, attacked)


def _rules_by_index(threat: ThreatModel, schema: Schema) -> dict[int, Rule]:
    rules: dict[int, Rule] = {}
    for column, rule in (threat.features or {}).items():
        index = schema.index(column)
        if index in rules:
            raise ValueError(f"The threat has two rules for {schema.describe(index)}.")
        rules[index] = rule
    return rules


def _default_moves(
    threat: ThreatModel, schema: Schema, values: np.ndarray | None, rules: dict[int, Rule]
) -> np.ndarray:
    moves = np.where(schema.is_categorical, 0.0, float(threat.epsilon))
    moves[list(rules)] = 0
    if threat.scale == "absolute" or not moves.any():
        return moves
    if values is None:
        raise missing_reference(str(reference_need(threat)))
    return moves * np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values))


def _bounds(threat: ThreatModel, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.full(schema.n_columns, -np.inf), np.full(schema.n_columns, np.inf)
    if isinstance(threat.bounds, Mapping):
        for column, pair in threat.bounds.items():
            index = schema.index(column)
            if schema.categories[index] is not None:
                raise ValueError(f"bounds need numbers, but {schema.describe(index)} has none.")
            low[index], high[index] = read_bounds(pair)
        return low, high
    for side, given in zip((low, high), read_bounds(threat.bounds), strict=True):
        if given.shape not in [(), side.shape]:
            raise ValueError(f"bounds has {given.size} values for {schema.n_columns} columns.")
        np.copyto(side, given, where=~schema.is_categorical)
    return low, high


def _options(
    threat: ThreatModel, rule: AnyOf, schema: Schema, values: np.ndarray | None, index: int
) -> np.ndarray:
    """Return the sorted encoded values that an `AnyOf` rule allows."""
    column, known = schema.describe(index), schema.categories[index]
    if rule.categories is None:
        if values is None:
            raise missing_reference(str(reference_need(threat)))
        options = np.unique(values[~np.isnan(values[:, index]), index])
    elif known is None:
        options = np.unique(pd.to_numeric(list(rule.categories), errors="coerce")).astype(float)
        if not np.isfinite(options).all():
            raise ValueError(f"{rule!r} must list finite numbers, since {column} is numeric.")
    else:
        unknown = [value for value in rule.categories if value not in known]
        if unknown and values is not None:
            raise ValueError(f"AnyOf lists {unknown}, which the reference lacks in {column}.")
        known = schema.with_categories(index, unknown).categories[index] or ()
        options = np.unique([known.index(value) for value in rule.categories]).astype(float)
    if len(options) > MAX_CATEGORIES:
        raise ValueError(
            f"AnyOf would allow {len(options)} values in {column}, and the limit is "
            f"{MAX_CATEGORIES}. Use Absolute or Relative for a continuous column."
        )
    return options
