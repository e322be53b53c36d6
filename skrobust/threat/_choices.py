"""The moves of an `AnyOf` column: from a cell's own value to one of a list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skrobust._support import stored_as
from skrobust._table import MAX_CATEGORIES, Schema
from skrobust.threat._rules import AnyOf


@stored_as("threat.Choices")
class Choices(NamedTuple):
    """The sorted encoded `options` that a cell may take besides its own value.

    For a rule with a dict, ``routes[i, j]`` says whether ``sources[i]`` may become ``options[j]``.
    """

    options: np.ndarray
    sources: np.ndarray | None = None
    routes: np.ndarray | None = None

    def open_to(self, own: np.ndarray) -> np.ndarray:
        """Tell which options each of the values `own` may take, as (n_rows, n_options)."""
        if self.sources is None or self.routes is None:
            return np.broadcast_to(~np.isnan(own)[:, None], (len(own), len(self.options)))
        position = np.searchsorted(self.sources, own).clip(max=len(self.sources) - 1)
        return self.routes[position] & (self.sources[position] == own)[:, None]

    def allows(self, own: np.ndarray, candidates: np.ndarray) -> np.ndarray:
        """Tell which `candidates`, of shape (n_rows or 1, n_candidates), each cell may hold."""
        position = np.searchsorted(self.options, candidates).clip(max=len(self.options) - 1)
        is_open = np.take_along_axis(self.open_to(own), position, axis=1)
        return (is_open & (self.options[position] == candidates)) | (candidates == own[:, None])

    def within(self, own: np.ndarray, lower: Any, upper: Any) -> np.ndarray:
        """List the distinct values from `lower` to `upper` that each cell may hold; NaN pads.

        The first of each row is the cell's own value.
        """
        is_other = self.open_to(own) & (self.options != own[:, None])
        values = np.column_stack([own, np.where(is_other, self.options, np.nan)])
        inside = (np.reshape(lower, (-1, 1)) <= values) & (values <= np.reshape(upper, (-1, 1)))
        return np.where(inside, values, np.nan)

    def ends(self, own: np.ndarray, lower: Any, upper: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and greatest of the values `within` the limits."""
        values = self.within(own, lower, upper)
        return np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)

    def nearest(
        self, own: np.ndarray, wanted: np.ndarray, lower: np.ndarray, upper: np.ndarray
    ) -> np.ndarray:
        """Return the allowed value nearest to `wanted`, which lies within ends that are allowed.

        A tie goes to the cell's own value.
        """
        if self.routes is not None:
            values = self.within(own, lower, upper)
            gaps = np.nan_to_num(np.abs(values - wanted[:, None]), nan=np.inf)
            return values[np.arange(len(own)), gaps.argmin(axis=1)]
        option = self.options[np.searchsorted((self.options[1:] + self.options[:-1]) / 2, wanted)]
        return np.where(np.abs(option - wanted) < np.abs(own - wanted), option, own)

    def at(self, own: np.ndarray, shares: np.ndarray, within: Any = None) -> np.ndarray:
        """Map `shares` from 0 to 1 evenly onto each cell's values, `within` limits if given."""
        if within is None and self.routes is None:
            n_values = len(self.options) + ~np.isin(own, self.options)
            picked = np.minimum(shares * n_values, n_values - 1).astype(np.intp)
            return np.where(picked < len(self.options), self.options.take(picked, mode="clip"), own)
        values = np.sort(self.within(own, *(within or (-np.inf, np.inf))), axis=1)
        n_values = (~np.isnan(values)).sum(axis=1)
        picked = np.minimum(shares * n_values, n_values - 1).astype(np.intp)
        return values[np.arange(len(own)), picked]


def read_choices(
    rule: AnyOf, schema: Schema, index: int, seen: np.ndarray | None, bounds: tuple[float, float]
) -> Choices:
    """Encode a rule for a column, whose reference values are `seen` if the rule lists none."""
    column, known = schema.describe(index), schema.categories[index]

    def encode(values: Any) -> np.ndarray:
        if known is not None:
            if unknown := [value for value in values if value not in known]:
                raise ValueError(f"AnyOf lists {unknown}, which the reference lacks in {column}.")
            return np.array([known.index(value) for value in values], dtype=np.float64)
        numbers = np.array(pd.to_numeric(list(values), errors="coerce"), dtype=np.float64)
        if not np.isfinite(numbers).all():
            raise ValueError(f"{rule!r} must list finite numbers, since {column} is numeric.")
        return numbers

    if rule.categories is None:
        assert seen is not None
        options = np.unique(seen[~np.isnan(seen)])
    else:
        options = np.unique(encode(rule.targets))
    if len(options) > MAX_CATEGORIES:
        raise ValueError(
            f"AnyOf would allow {len(options)} values in {column}, and the limit is "
            f"{MAX_CATEGORIES}. Use Absolute or Relative for a continuous column."
        )
    options = options[(bounds[0] <= options) & (options <= bounds[1])]
    if not isinstance(rule.categories, Mapping):
        return Choices(options)
    sources = encode(list(rule.categories))
    routes = np.array([np.isin(options, encode(to)) for to in rule.categories.values()], dtype=bool)
    order = np.argsort(sources)
    return Choices(options, sources[order], routes[order])
