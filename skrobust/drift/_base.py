"""What all drifts share: choosing columns, learning scales and restoring the container."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skrobust._support import check_number
from skrobust._table import Schema, Table, as_container, is_numeric_array, is_polars


class BaseDrift(OneToOneFeatureMixin, TransformerMixin, BaseEstimator, metaclass=ABCMeta):
    """A subclass learns its scales in `_learn` and moves the chosen columns in `_move`."""

    severity: float
    columns: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the columns that drift, and learn their scales from `X`.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            The reference rows, usually the training data.
        y : ignored

        Returns
        -------
        self : object
        """
        self._check_parameters()
        table = Table.of(X)
        validate_data(self, table.source, skip_check_array=True)
        self.columns_ = self._chosen(table.schema)
        # Only the kinds are kept: a column of identifiers would make the pickle as large as X.
        kinds = tuple(None if known is None else () for known in table.schema.categories)
        self._schema = Schema(table.schema.names, kinds)
        self._learn(table.values[:, self.columns_])
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of `X`, in the same container, whose drifted columns are float64.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        X_drifted : same container as `X`
        """
        check_is_fitted(self, "columns_")
        self._check_parameters()
        X = as_container(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        values = self._schema.encode(X)
        moved = values[:, self.columns_]
        if self.severity > 0:
            with np.errstate(over="ignore", invalid="ignore"):
                clean, moved = moved, self._move(moved, values)
            overflowed = (~np.isfinite(moved) & ~np.isnan(clean)).any(axis=0)
            if overflowed.any():
                column = self._schema.describe(int(self.columns_[overflowed.argmax()]))
                raise ValueError(f"{self!r} takes {column} past the range of float64.")
        return _with_columns(X, self.columns_, moved)

    def _check_parameters(self) -> None:
        check_number("severity", self.severity)
        if self.columns is not None and not pd.api.types.is_list_like(self.columns):
            raise TypeError(f"columns must be a list of names or positions, got {self.columns!r}.")

    def _chosen(self, schema: Schema) -> np.ndarray:
        if self.columns is None:
            return np.flatnonzero(~schema.is_categorical)
        chosen = sorted({schema.index(column) for column in self.columns})
        for index in chosen:
            if schema.categories[index] is not None:
                raise ValueError(f"Only numbers drift, but {schema.describe(index)} has none.")
        return np.array(chosen, dtype=np.intp)

    @property
    def _needs_reference(self) -> bool:
        """Whether `fit` reads the rows, and not only the names and kinds of the columns."""
        return True

    @abstractmethod
    def _learn(self, chosen: np.ndarray) -> None:
        """Learn from the chosen columns of the rows given to `fit`."""

    @abstractmethod
    def _move(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the `chosen` columns of `values` after the drift."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def per_column(statistic: Callable[..., np.ndarray], values: np.ndarray) -> np.ndarray:
    """Apply a NaN-aware NumPy `statistic` to each column; an empty column gives 0."""
    return statistic(np.where(np.isnan(values).all(axis=0), 0.0, values), axis=0)


def _with_columns(X: Any, columns: np.ndarray, moved: np.ndarray) -> Any:
    if isinstance(X, pd.DataFrame):
        drifted = pd.DataFrame(moved, index=X.index, columns=X.columns[columns])
        others = np.setdiff1d(np.arange(X.shape[1]), columns)
        joined = pd.concat([drifted, X.iloc[:, others]], axis=1)
        joined = joined.iloc[:, np.argsort(np.r_[columns, others])]
        return joined.set_axis(X.columns, axis=1)
    if is_polars(X):
        import polars as pl

        sources = [X.to_series(index) for index in columns.tolist()]
        return X.with_columns(
            pl.Series(source.name, cells).scatter(source.is_null().arg_true(), None)
            for source, cells in zip(sources, moved.T, strict=True)
        )
    copy = X.astype(np.float64 if is_numeric_array(X) else object)
    copy[:, columns] = (
        moved if is_numeric_array(X) else np.where(np.isnan(moved), X[:, columns], moved)
    )
    return copy
