"""Tables as users have them give the figures of clean ones, through whole calls."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skrobust.attacks import FGSM, StrongestAttack
from skrobust.certify import certify

X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))
y = (X["a"] + X["b"] > 0).astype(int)


def figures(model, rows, labels=y):
    proof = certify(model, rows, labels, 0.05, reference=rows, time_limit=None)
    return np.array([proof.robust, proof.broken])


def test_infinity_is_fine_in_a_column_that_the_pipeline_drops():
    columns = make_column_transformer((StandardScaler(), ["a", "b"]))
    model = make_pipeline(columns, LogisticRegression()).fit(X, y)
    rows = X.assign(c=X["c"].mask(X["c"] > 1, np.inf))
    robust = figures(model, X)[0]
    assert_array_equal(figures(model, rows)[0], robust)
    for attack in (FGSM, StrongestAttack):
        X_adv = attack(model, 0.05).fit_transform(rows, y)
        assert_array_equal(model.predict(X_adv) == y, robust)
        assert_array_equal(np.isinf(X_adv), np.isinf(rows))
    with pytest.raises(ValueError, match="infinity in column 'a'"):
        figures(model, rows.assign(a=rows["c"]))


def test_nullable_floats_leave_no_row_undecided():
    estimator = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, verbose=-1)
    columns = make_column_transformer((StandardScaler(), ["b"]), remainder="passthrough")
    rows = X.astype("Float64")
    model = make_pipeline(columns, estimator).fit(rows, y)
    assert figures(model, rows).any(axis=0).all()


def test_integer_labels_may_be_objects():
    model = LogisticRegression().fit(X, y)
    assert_array_equal(figures(model, X, y.astype(object)), figures(model, X))
    assert FGSM().fit_transform(X, y.astype(object)).equals(FGSM().fit_transform(X, y))
