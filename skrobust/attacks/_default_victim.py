"""The model that an attack fits when it is given none."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrobust._table import Schema


def default_victim(schema: Schema) -> Pipeline:
    """Return an unfitted logistic regression that accepts columns of the given kinds."""
    numeric = [SimpleImputer(keep_empty_features=True), StandardScaler()]
    is_categorical = schema.is_categorical
    if not is_categorical.any():
        return make_pipeline(*numeric, LogisticRegression())
    columns = make_column_transformer(
        (make_pipeline(*numeric), np.flatnonzero(~is_categorical).tolist()),
        (OneHotEncoder(handle_unknown="ignore"), np.flatnonzero(is_categorical).tolist()),
    )
    return make_pipeline(columns, LogisticRegression())
