"""Writing new numbers into a copy of the user's table."""

from typing import Any

import numpy as np
import pandas as pd

from skrobust._table import is_numeric_array, is_polars


def with_columns(X: Any, columns: np.ndarray, moved: np.ndarray) -> Any:
    """Return a copy of `X` whose `columns` are float64 and hold `moved`.

    A cell that was missing keeps its own marker, such as None or a polars NaN.
    """
    if isinstance(X, pd.DataFrame):
        drifted = pd.DataFrame(moved, index=X.index, columns=X.columns[columns])
        others = np.setdiff1d(np.arange(X.shape[1]), columns)
        joined = pd.concat([drifted, X.iloc[:, others]], axis=1)
        joined = joined.iloc[:, np.argsort(np.r_[columns, others])]
        return joined.set_axis(X.columns, axis=1)
    if is_polars(X):
        import polars as pl

        written = []
        for index, cells in zip(columns.tolist(), moved.T, strict=True):
            source = X.to_series(index)
            was_nan = source.cast(pl.Float64).is_nan().fill_null(False).to_numpy()
            nulls = np.flatnonzero(np.isnan(cells) & ~was_nan)
            written.append(pl.Series(source.name, cells).scatter(nulls, None))
        return X.with_columns(written)
    if is_numeric_array(X):
        copy = X.astype(np.float64)
        copy[:, columns] = moved
    else:
        copy = X.astype(object)
        copy[:, columns] = np.where(pd.isna(copy[:, columns]), copy[:, columns], moved)
    return copy
