"""The numbers that a final estimator sees in the container that it is given."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from skrobust._table import Schema
from skrobust._victim._adapter import adapter_for


def read_features(estimator: Any, X: Any, schema: Schema | None) -> np.ndarray:
    """Return `X` as float64, with categories in the codes of `schema`, from `input_schema`."""
    if (own := adapter_for(estimator).numbers(X, schema)) is not None:
        return own
    if schema is not None:
        return schema.encode(X)
    if sparse.issparse(X):
        return X.toarray().astype(np.float64, copy=False)
    if isinstance(X, pd.DataFrame):
        return X.to_numpy(np.float64, na_value=np.nan)
    return np.asarray(X, dtype=np.float64)


def input_schema(estimator: Any, X: Any) -> Schema | None:
    """Say how an estimator that takes categories itself numbers those of input like `X`."""
    return adapter_for(estimator).schema(X)
