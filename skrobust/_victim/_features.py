"""The numbers that a final estimator sees in the container that it is given."""

from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skrobust._table import Schema
from skrobust._victim._booster_readers import xgboost_document
from skrobust._victim._unwrap import UnsupportedModelError, defined_by


def read_features(estimator: Any, X: Any, schema: Schema | None) -> np.ndarray:
    """Return `X` as float64, with categories in the codes of `schema`, from `input_schema`."""
    if schema is not None:
        return schema.encode(X)
    if sparse.issparse(X):
        if defined_by(estimator) == "xgboost.XGBClassifier" and not X.tocsr().data.all():
            raise UnsupportedModelError(
                "XGBoost tells the stored zeros of this sparse matrix from its other zeros"
            )
        return X.toarray().astype(np.float64, copy=False)
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(X, dtype=np.float64)


def input_schema(estimator: Any, X: Any) -> Schema | None:
    """Say how an estimator that takes categories itself numbers those of input like `X`."""
    categories: dict[int, Any] = {}
    match defined_by(estimator):
        case "sklearn.HistGradientBoostingClassifier":
            categories = {
                column: known
                for column, known in hist_categories(estimator).items()
                if not all(isinstance(value, Real) for value in known)
            }
        case "lightgbm.LGBMClassifier":
            listed = estimator.booster_.pandas_categorical or []
            categories = dict(zip(_categorical_columns(X), listed, strict=False))
        case "xgboost.XGBClassifier" if columns := _categorical_columns(X):
            document = xgboost_document(estimator)
            categories = {column: _xgboost_categories(document, X, column) for column in columns}
        case _:
            return getattr(estimator, "_schema", None)
    if not categories:
        return None
    known = (tuple(categories[at]) if at in categories else None for at in range(X.shape[1]))
    return Schema(None, tuple(known))


def hist_categories(estimator: Any) -> dict[int, list[Any]]:
    """Return the categories of a HistGradientBoostingClassifier, by column, in its own order."""
    if estimator.is_categorical_ is None:
        return {}
    listed = estimator._preprocessor.named_transformers_["encoder"].categories_
    columns = np.flatnonzero(estimator.is_categorical_).tolist()
    return {
        column: known[~pd.isna(known)].tolist()
        for column, known in zip(columns, listed, strict=True)
    }


def _categorical_columns(X: Any) -> list[int]:
    names = (str(dtype) for dtype in getattr(X, "dtypes", []))
    return [at for at, name in enumerate(names) if name.startswith(("categ", "Categ", "Enum"))]


def _xgboost_categories(document: dict[str, Any], X: Any, column: int) -> list[Any]:
    booster = document["gradient_booster"]
    listed = booster.get("gbtree", booster).get("model", {}).get("cats", {}).get("enc")
    if not listed:  # before 3.1 it took the frame's own codes
        return X.iloc[:, column].cat.categories.tolist()
    values = listed[column]["values"]
    if "offsets" not in listed[column]:
        return values
    text, spans = bytes(value % 256 for value in values), list(pairwise(listed[column]["offsets"]))
    keys = [text[start:stop] for start, stop in spans]
    names = [key.decode(errors="replace") for key in keys]
    if text.isascii() or not isinstance(X, pd.DataFrame):
        return names
    # Version 3.2 cuts UTF-8 bytes at character offsets. Only the same list is garbled the same way.
    own = X.iloc[:, column].cat.categories.tolist()
    is_same = [len(name) for name in own] == [stop - start for start, stop in spans]
    if is_same and "".join(own).encode().startswith(text) and len(set(keys)) == len(keys):
        return own
    if not set(own) <= set(names):
        raise UnsupportedModelError(
            f"XGBoost has garbled the non-ASCII categories of column {X.columns[column]!r}"
        )
    return names
