"""Write cells into a copy of an array, a pandas frame or a polars frame."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from skrobust._table._containers import is_polars, storage_dtype


def holds(dtype: np.dtype, values: np.ndarray) -> bool:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.array_equal(values.astype(dtype), values, equal_nan=True)


def as_float64(X: Any, indexes: list[int]) -> Any:
    """Return `X` with some numeric columns as float64. An array has one dtype for all."""
    if isinstance(X, np.ndarray):
        return X.astype(np.float64) if X.dtype.kind == "f" or np.abs(X).max() < 2**53 else X
    if is_polars(X):
        return X.with_columns(X.to_series(index).cast(float) for index in indexes)
    frame = X.copy(deep=False)
    for index in indexes:
        frame.isetitem(index, frame.iloc[:, index].astype(np.float64))
    return frame


def with_cells(X: Any, rows: Any, written: dict[int, tuple[np.ndarray, np.ndarray]]) -> Any:
    """Copy the `rows` of `X`, and write into each column some positions' new values or blanks."""
    if isinstance(X, pd.DataFrame):
        frame = X.iloc[rows].copy()
        for index, (cells, new) in written.items():
            frame.isetitem(index, _pandas_column(frame.iloc[:, index], cells, new))
        return frame
    if is_polars(X):
        frame = X[rows].clone()
        for index, (cells, new) in written.items():
            frame.replace_column(index, _polars_column(frame.to_series(index), cells, new))
        return frame
    array = X[rows].astype(object)
    for index, (cells, new) in written.items():
        array[cells, index] = new
    for dtype in (X.dtype.kind if X.dtype.kind in "US" else X.dtype, np.float64):
        with suppress(TypeError, ValueError, OverflowError), np.errstate(all="ignore"):
            if X.dtype != object and _is_same(cast := array.astype(dtype), array):
                return cast
    return array


def _is_same(cast: np.ndarray, objects: np.ndarray) -> bool:
    return bool(((cast.astype(object) == objects) | (pd.isna(cast) & pd.isna(objects))).all())


def _pandas_column(column: pd.Series, cells: np.ndarray, new: np.ndarray) -> pd.Series:
    dtype, is_blank = column.dtype, pd.isna(new)
    if isinstance(dtype, pd.SparseDtype):  # its cells cannot be assigned to
        dense = _pandas_column(column.sparse.to_dense(), cells, new)
        return dense.astype(pd.SparseDtype(dense.dtype, dtype.fill_value))
    is_numpy = isinstance(dtype, np.dtype)
    if isinstance(dtype, pd.CategoricalDtype):
        added = [value for value in pd.unique(new[~is_blank]) if value not in dtype.categories]
        column = column.cat.add_categories(added) if added else column
    elif is_numpy and dtype.kind in "biu" and new.dtype == object and is_blank.any():
        column = column.astype(object)
    elif new.dtype == np.float64 and (stored := storage_dtype(column.to_frame(), 0)) != np.float64:
        if not holds(stored, new if is_numpy else new[~is_blank]):
            would_round = (
                stored.kind != "f" and (column.dropna().astype(float).abs() >= 2**53).any()
            )
            column = column.astype(object if would_round else "float64" if is_numpy else "Float64")
    elif isinstance(dtype, pd.ArrowDtype) and dtype.kind == "O":
        try:
            pd.array(new[~is_blank], dtype=dtype)
        # A decimal with more places than the column has, or a dictionary in an early pyarrow.
        except (TypeError, ValueError, NotImplementedError):
            column = column.astype(object)
    if not isinstance(column.dtype, np.dtype) and is_blank.any():
        new = np.where(is_blank, np.array(None), new)
    written = column.array.copy()
    written[cells] = pd.array(new, dtype=column.dtype)
    return pd.Series(written, index=column.index, dtype=column.dtype)


def _polars_column(column: Any, cells: np.ndarray, new: np.ndarray) -> Any:
    import polars as pl

    is_blank = pd.isna(new)
    if is_blank.any():
        is_kept = pl.Series(~np.isin(np.arange(len(column)), cells[is_blank]))
        column = pl.select(pl.when(is_kept).then(column)).to_series().alias(column.name)
        cells, new = cells[~is_blank], new[~is_blank]
        if new.dtype != object and holds(stored := storage_dtype(column.to_frame(), 0), new):
            new = new.astype(stored)
    if not len(cells):
        return column
    if new.dtype != object:
        return column.cast(pl.Series(new).dtype).scatter(cells, new)
    if column.dtype.is_decimal():
        if max(-value.as_tuple().exponent for value in new) > column.dtype.scale:
            return column.cast(pl.Float64).scatter(cells, new.astype(np.float64))
        merged = column.to_numpy().copy()
        merged[cells] = new
        return pl.Series(column.name, merged.tolist(), dtype=pl.Decimal(38, column.dtype.scale))
    written = pl.Series(
        new.tolist(), dtype=column.dtype if column.dtype.is_integer() else None, strict=False
    )
    kept = column.dtype
    if isinstance(kept, pl.Enum):
        kept = pl.Enum(list(dict.fromkeys([*kept.categories, *new])))
    return column.cast(written.dtype).scatter(cells, written).cast(kept)
