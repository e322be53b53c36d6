"""Uniform access to the columns of arrays, pandas frames and polars frames."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array


def is_polars(X: Any) -> bool:
    return "polars" in sys.modules and isinstance(X, sys.modules["polars"].DataFrame)


def is_numeric_array(X: Any) -> bool:
    return isinstance(X, np.ndarray) and X.dtype.kind in "iuf"


def as_container(X: Any) -> Any:
    """Return a frame as it is, and anything else as a dense two-dimensional array."""
    if isinstance(X, pd.DataFrame) or is_polars(X):
        if 0 in X.shape:
            raise ValueError(f"X must have at least one row and one column, got shape {X.shape}.")
        return X
    if type(X) is np.ndarray and is_numeric_array(X) and X.ndim == 2 and X.size:
        return X  # as check_array would, but that takes longer than a small model's predict
    array = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
    if array.dtype.kind == "U" and not isinstance(X, np.ndarray):
        return np.array(X, dtype=object)  # NumPy turned the numbers of a mixed list into text
    return array


def column_names(X: Any) -> tuple[Hashable, ...] | None:
    if isinstance(X, np.ndarray):
        return None
    names = pd.Index(X.columns)
    if names.has_duplicates:
        raise ValueError(f"X has repeated column names: {list(names[names.duplicated()])}.")
    return tuple(names)


def column_of(X: Any, index: int) -> pd.Series:
    if isinstance(X, pd.DataFrame):
        return X.iloc[:, index]
    if not is_polars(X):
        return pd.Series(X[:, index], copy=False)
    series = X.to_series(index)
    if series.dtype.is_integer() and series.null_count():  # as floats, large ones would be rounded
        cells = series.fill_null(0).to_numpy()
        return pd.Series(pd.arrays.IntegerArray(cells, series.is_null().to_numpy()))
    return pd.Series(series.to_numpy(), copy=False)


def take_columns(X: Any, indexes: list[int]) -> Any:
    return X.iloc[:, indexes] if isinstance(X, pd.DataFrame) else X[:, indexes]


def is_declared_categorical(X: Any, index: int) -> bool:
    if is_polars(X):
        polars = sys.modules["polars"]
        return isinstance(X.dtypes[index], polars.Categorical | polars.Enum)
    return isinstance(column_of(X, index).dtype, pd.CategoricalDtype)


def storage_dtype(X: Any, index: int) -> np.dtype:
    """Return the NumPy type of a numeric column's cells, or float64 if it has none."""
    if is_polars(X):
        dtype = X.to_series(index).clear().to_numpy().dtype
    else:
        dtype = X.dtype if isinstance(X, np.ndarray) else X.iloc[:, index].dtype
        dtype = getattr(dtype, "subtype", getattr(dtype, "numpy_dtype", dtype))
    return dtype if isinstance(dtype, np.dtype) and dtype.kind in "iuf" else np.dtype(np.float64)
