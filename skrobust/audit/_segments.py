"""Reading ``segments=``: groups of rows that get figures of their own."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skrobust._table import Table

SegmentsLike: TypeAlias = Hashable | ArrayLike | Mapping[Hashable, ArrayLike] | None

MAX_SEGMENTS = 100
_MOST_CODES = 12  # a numeric column with more values is cut into quartiles


def read_segments(segments: SegmentsLike, table: Table) -> dict[str, np.ndarray]:
    """Return each segment's name, and which rows are in it."""
    found = {}
    for name, values in _groupings(segments, table).items():
        if np.ndim(values) != 1 or len(values) != len(table.values):
            raise ValueError(
                f"segments must name columns of X, or give a value for each of its "
                f"{len(table.values):,} rows; {name!r} has shape {np.shape(values)}."
            )
        groups = _groups(pd.Series(list(values)))
        if len(groups.categories) > MAX_SEGMENTS:
            raise ValueError(
                f"{name!r} makes {len(groups.categories):,} segments, and the limit is "
                f"{MAX_SEGMENTS}. Group its rare values."
            )
        for code, value in [*enumerate(groups.categories), (-1, "(blank)")]:
            if (groups.codes == code).any():
                found[f"{name}: {value}"] = groups.codes == code
    return found


def _groupings(segments: Any, table: Table) -> dict[Hashable, Any]:
    if segments is None:
        return {}
    if isinstance(segments, Mapping) or hasattr(segments, "columns"):
        return {name: segments[name] for name in getattr(segments, "columns", segments)}
    if np.ndim(segments) == 0:
        segments = [segments]
    elif len(segments) == len(table.values) or not isinstance(segments, list | tuple):
        return {getattr(segments, "name", None) or "segment": segments}
    elif len(segments) > table.values.shape[1]:
        return {"segment": segments}  # too many for names, so it is refused for its length
    columns = map(table.schema.index, segments)
    return {table.schema.name(column): _cells(table, column) for column in columns}


def _cells(table: Table, column: int) -> Any:
    values, known = table.values[:, column], table.schema.categories[column]
    if known is None:
        return values
    return np.array([*known, None], dtype=object)[np.nan_to_num(values, nan=-1).astype(np.intp)]


def _groups(values: pd.Series) -> pd.Categorical:
    if values.dtype.kind not in "fiu":
        return pd.Categorical(values.map(str, na_action="ignore"))
    if values.nunique() <= _MOST_CODES:
        return pd.Categorical(values).rename_categories(
            lambda value: f"{value:z.17g}" if value % 1 == 0 else str(value)
        )
    # By rank, so that a column that is mostly one value still gets a segment for the others.
    quartiles = np.ceil(4 * values.rank(method="min", pct=True))
    spans = values.groupby(quartiles).agg(["min", "max"])
    names = {key: f"{low:z.10g} to {high:z.10g}" for key, low, high in spans.itertuples()}
    return pd.Categorical(quartiles.map(names), list(dict.fromkeys(names.values())))
