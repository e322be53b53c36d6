import warnings

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, minmax_scale

from skrobust.attacks import BaseAttack, StrongestAttack
from skrobust.threat import Absolute, AnyOf, Relative, ThreatModel

CREDIT = ThreatModel(
    0,
    attacked_classes=["bad"],
    features={
        "amount": Relative(0.1),
        "months": Absolute(6, integer=True),
        "age": Absolute(2),
        "purpose": AnyOf(),
        "region": AnyOf(),
        "owner": AnyOf(),
    },
)


class WithoutProofs(BaseAttack):
    propose = StrongestAttack.propose


def loan_pipeline(*last_steps):
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["amount", "months", "age"]),
        (OneHotEncoder(sparse_output=False), ["purpose", "region", "owner"]),
    )
    return make_pipeline(columns, *last_steps)


def fit_quietly(model, X, y):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return model.fit(X, y)


def small_mlp(**params):
    return MLPClassifier((16, 16), max_iter=60, learning_rate_init=0.02, random_state=0, **params)


def survivors(model, X, X_adv, y):
    return (model.predict(X) == np.asarray(y)) & (model.predict(X_adv) == np.asarray(y))


@pytest.fixture(scope="session")
def blobs():
    """Three classes in the unit box."""
    X, y = make_classification(
        240, 5, n_informative=4, n_redundant=0, n_classes=3, class_sep=1.5, random_state=0
    )
    X = minmax_scale(X)
    X.flags.writeable = False
    return X, y


@pytest.fixture(scope="session")
def mlp(blobs):
    return fit_quietly(small_mlp(), *blobs)
