"""Encoded rows that remember the container they came from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from skrobust._table._containers import as_container, is_numeric_array, is_polars, storage_dtype
from skrobust._table._schema import Schema


@dataclass(frozen=True, eq=False)
class Table:
    """The user's `source`, and its `values` under `schema`. Neither may be written to."""

    source: Any
    schema: Schema
    values: np.ndarray

    @classmethod
    def of(cls, X: Any, schema: Schema | None = None) -> Self:
        """Encode `X` without loss, keeping the codes of `schema` if one is given."""
        X = as_container(X)
        schema = Schema.of(X) if schema is None else schema.extended(X)
        return cls(X, schema, schema.encode(X))

    @cached_property
    def dtypes(self) -> list[np.dtype]:
        """How each numeric column is stored in the source; float64 for categories."""
        return [
            storage_dtype(self.source, index) if known is None else np.dtype(np.float64)
            for index, known in enumerate(self.schema.categories)
        ]

    def restore(self, values: np.ndarray, rows: np.ndarray | slice | None = None) -> Any:
        """Return a new container like the source that holds `values`, encoded as ours are.

        `rows` are the source rows that `values` stand for (positions, which may repeat); the
        default is all of them. Index, names and dtypes are kept, except that a column whose dtype
        cannot hold its new values exactly is widened: numbers to float64, and booleans or text with
        a blank to objects.
        """
        rows = slice(None) if rows is None else rows
        if is_numeric_array(self.source):
            fits = self.source.dtype == np.float64 or _holds(self.source.dtype, values)
            return values.astype(self.source.dtype if fits else np.float64)
        write: Callable[[Any, int, np.ndarray, np.ndarray], None]
        if isinstance(self.source, pd.DataFrame):
            restored, write = self.source.iloc[rows].copy(), _write_pandas
        elif is_polars(self.source):
            restored, write = self.source[rows].clone(), _write_polars
        else:
            restored, write = self.source[rows].astype(object), _write_array
        changed = differs(values, self.values[rows])
        for index in np.flatnonzero(changed.any(axis=0)).tolist():
            cells = np.flatnonzero(changed[:, index])
            write(restored, index, cells, self._decode(index, values[cells, index]))
        is_plain = isinstance(self.source, np.ndarray) and self.source.dtype.kind in "bUS"
        if is_plain and not np.isnan(values).any():
            return restored.astype(self.source.dtype.kind.replace("b", "?"))
        return restored

    def _decode(self, index: int, values: np.ndarray) -> np.ndarray:
        known = self.schema.categories[index]
        if known is not None:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            return np.fromiter([*known, np.nan], object)[codes]
        return values.astype(self.dtypes[index]) if _holds(self.dtypes[index], values) else values


def differs(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Tell which encoded cells differ. Two missing cells do not."""
    return (values != others) & ((values == values) | (others == others))


def _holds(dtype: np.dtype, values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype), values, equal_nan=True)


def _write_array(array: np.ndarray, index: int, cells: np.ndarray, new: np.ndarray) -> None:
    array[cells, index] = new


def _write_pandas(frame: pd.DataFrame, index: int, cells: np.ndarray, new: np.ndarray) -> None:
    column, is_blank = frame.iloc[:, index], pd.isna(new)
    if isinstance(column.dtype, pd.SparseDtype):  # its cells cannot be assigned to
        dense = column.sparse.to_dense().to_frame()
        _write_pandas(dense, 0, cells, new)
        dtype = pd.SparseDtype(dense.dtypes.iloc[0], column.dtype.fill_value)
        frame.isetitem(index, dense.iloc[:, 0].astype(dtype))
        return
    if isinstance(column.dtype, pd.CategoricalDtype):
        added = [value for value in pd.unique(new[~is_blank]) if value not in column.cat.categories]
        column = column.cat.add_categories(added) if added else column
    elif column.dtype == np.bool_ and is_blank.any():
        column = column.astype(object)
    elif new.dtype == np.float64 and storage_dtype(frame, index) != np.float64:
        if isinstance(column.dtype, np.dtype):
            column = column.astype("float64")
        elif not _holds(storage_dtype(frame, index), new[~is_blank]):
            column = column.astype("Float64")
    if not isinstance(column.dtype, np.dtype) and is_blank.any():
        new = np.where(is_blank, None, new)
    written = column.array.copy()
    written[cells] = pd.array(new, dtype=column.dtype)
    frame.isetitem(index, pd.Series(written, index=frame.index, dtype=column.dtype))


def _write_polars(frame: Any, index: int, cells: np.ndarray, new: np.ndarray) -> None:
    import polars as pl

    column, is_blank = frame.to_series(index), pd.isna(new)
    if is_blank.any():
        is_kept = pl.Series(~np.isin(np.arange(len(column)), cells[is_blank]))
        column = pl.select(pl.when(is_kept).then(column)).to_series().alias(column.name)
        cells, new = cells[~is_blank], new[~is_blank]
        if new.dtype != object and _holds(dtype := storage_dtype(frame, index), new):
            new = new.astype(dtype)
    if len(cells):
        written = pl.Series(new.tolist() if new.dtype == object else new)
        kept = written.dtype if new.dtype != object else column.dtype
        column = column.cast(written.dtype).scatter(cells, written).cast(kept)
    frame.replace_column(index, column)
