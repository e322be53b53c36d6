"""Linear models against the closed form and brute force."""

import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.svm import SVC, LinearSVC

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.threat import Absolute, AnyOf, Relative
from tests.certify.oracle import assert_exact
from tests.victim.models import grid_data

THREAT = ThreatModel(0, features={"a": Absolute(0.3, 0.6), "b": AnyOf([-1, 1]), "c": Relative(0.2)})


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression(fit_intercept=False),
        RidgeClassifier(),
        SGDClassifier(random_state=0),
        LinearSVC(),
        LinearDiscriminantAnalysis(),
    ],
)
def test_verdicts_equal_brute_force(model, n_classes):
    X, y = grid_data(n_classes, n_rows=120)
    assert_exact(certify(model.fit(X, y), X, y, THREAT), model, X, y, THREAT)


def test_a_linear_kernel_and_sparse_weights():
    X, y = grid_data(n_rows=120)
    for model in [SVC(kernel="linear").fit(X, y), LogisticRegression().fit(X, y).sparsify()]:
        assert_exact(certify(model, X, y, THREAT), model, X, y, THREAT)
    X, y = grid_data(3)
    with pytest.raises(TypeError, match="SVC"):  # its pairs vote
        certify(SVC(kernel="linear").fit(X, y), X, y, THREAT)


def test_a_box_costs_the_margin_epsilon_times_the_sum_of_the_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3000))
    y = (X[:, :50].sum(axis=1) > 0).astype(int)
    model = RidgeClassifier(1e4).fit(X, y)
    margins = (2 * y - 1) * model.decision_function(X) / np.abs(model.coef_).sum()
    epsilon = np.median(margins)
    certificate = certify(model, X, y, ThreatModel(epsilon, scale="absolute"))
    np.testing.assert_array_equal(certificate.robust, margins > epsilon)
    assert certificate.lower == certificate.upper == 0.5


def test_a_reachable_tie_is_never_called_robust_wrongly():
    X, y = np.array([[-1.0], [1.0]]), np.array([0, 1])
    model = Perceptron().fit(X, y)
    model.coef_[:], model.intercept_[:] = 1, 0
    certificate = certify(model, X, y, ThreatModel(1, scale="absolute"))
    assert model.predict([[0.0]]) == 0
    np.testing.assert_array_equal(certificate.broken, [False, True])
