"""Networks under limits, blanks and cut-offs, and their score bounds, against brute force."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from skrobust import ThreatModel
from skrobust import neural_network as nn
from skrobust.certify import certify, score_bounds
from skrobust.describe import DenseNetwork, Description, Link
from skrobust.threat import Cost
from tests.certify.test_networks import SMALL, assert_exact, box, data, least_margin, mlp, name
from tests.threat.oracle import applicants, candidates, threat_with

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ENCODER = make_column_transformer(
    (make_pipeline(SimpleImputer(), StandardScaler()), ["a", "b", "c", "ratio"]),
    (OneHotEncoder(handle_unknown="ignore"), ["home"]),
)


@pytest.fixture(
    scope="module",
    params=[nn.ThermometerClassifier(**SMALL), make_pipeline(ENCODER, mlp(alpha=10))],
    ids=name,
)
def lender(request):
    X = applicants(400)
    return request.param.fit(X, X["a"] - X["b"] + (X["c"] - 3) ** 2 / 2 + (X["home"] == "own") > 1)


@pytest.mark.parametrize("coupling", ["changes", "budget", "l1", "l2", "blanks", "all"])
def test_couplings_equal_brute_force(lender, coupling):
    X, threat = applicants(15, seed=1), threat_with(coupling)
    listed = [candidates(row, coupling) for row in X.itertuples()]
    reachable = [frame[valid] for frame, valid in listed]
    scores = lender.predict_proba(pd.concat(reachable))[:, 1]
    scores = np.split(scores, np.cumsum([*map(len, reachable)])[:-1])
    least, greatest = np.array([(each.min(), each.max()) for each in scores]).T

    found = score_bounds(lender, X, threat, reference=X, time_limit=None)
    np.testing.assert_allclose([found.lower, found.least], [least, least], atol=1e-5)
    np.testing.assert_allclose([found.upper, found.greatest], [greatest, greatest], atol=1e-5)
    assert (found.lower <= least).all() and (greatest <= found.upper).all()

    threshold = np.median(greatest) + 1e-4
    y = np.zeros(len(X), dtype=bool)
    proof = certify(lender, X, y, threat, reference=X, threshold=threshold, time_limit=None)
    assert_exact(proof, greatest < threshold)


CONTINUOUS = {
    "changes": ({"max_changes": 1}, lambda moves: (moves != 0).sum(axis=1) <= 1),
    "l1": ({"norm": 1}, lambda moves: np.abs(moves).sum(axis=1) <= 0.5),
    "l2": ({"norm": 2}, lambda moves: (moves**2).sum(axis=1) <= 0.25),
    "budget": (
        {"costs": {0: Cost(0.2, 1), 1: Cost(per_unit=(1, 3))}, "budget": 0.6},
        lambda moves: (
            0.2 * (moves[:, 0] != 0) + abs(moves[:, 0]) + np.maximum(-moves[:, 1], 3 * moves[:, 1])
            <= 0.6
        ),
    ),
}


@pytest.mark.parametrize("step", [None, np.arcsinh], ids=["affine", "bent"])
@pytest.mark.parametrize("coupling", CONTINUOUS)
def test_limits_on_numbers_agree_with_a_dense_grid(coupling, step):
    (X, y), (settings, affords) = data(2, 3), CONTINUOUS[coupling]
    model = make_pipeline(FunctionTransformer(step), StandardScaler(), mlp()).fit(X, y)
    moves = np.array([*itertools.product(np.arange(-32, 33) / 64, repeat=2)])
    moves, X, y = moves[affords(moves)], X[:60], y[:60]
    answers = model.predict((X[:, None] + moves).reshape(-1, 2)).reshape(len(X), -1)
    on_grid = (answers == y[:, None]).all(axis=1)
    proof = certify(model, X, y, ThreatModel(0.5, scale="absolute", **settings), time_limit=None)
    assert not (proof.robust & ~on_grid).any()
    assert on_grid.mean() - 0.05 <= proof.lower <= proof.upper <= on_grid.mean() + 0.02
    assert affords((proof.X_adv - X) * (1 - 1e-9)).all()
    assert (model.predict(proof.X_adv) != y)[proof.broken].all()


@pytest.mark.parametrize("time_limit", [None, 0.002])
def test_score_bounds_enclose_a_milp(time_limit):
    X, y = data(5)
    model, X = mlp((7, 6)).fit(X, y), X[:3]
    found = score_bounds(model, X, box(0.5), time_limit=time_limit)
    for side, bounds, sign in [(1, found.lower, 1), (0, found.upper, -1)]:
        margins = np.array([least_margin(model, row - 0.5, row + 0.5, side) for row in X])
        gaps = sign * (1 / (1 + np.exp(-sign * margins)) - bounds)
        assert gaps.min() > -1e-6 and (time_limit or gaps.max() < 1e-4)


class Leaky(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        rng, sizes = np.random.default_rng(0), [X.shape[1], 8, 8, 8, 2]
        self.weights_ = [rng.normal(size=shape) for shape in itertools.pairwise(sizes)]
        self.biases_ = [rng.normal(size=size) for size in sizes[1:]]
        self.classes_, self.n_features_in_ = np.array([0, 1]), X.shape[1]
        self.biases_[-1] -= np.median(self.decision_function(X)) * self.classes_
        return self

    def decision_function(self, X):
        for depth, (weights, biases) in enumerate(zip(self.weights_, self.biases_, strict=True)):
            X = (np.where(X > 0, X, 0.3 * X) if depth else X) @ weights + biases
        return X[:, 1] - X[:, 0]

    def predict_proba(self, X):
        return softmax(np.outer(self.decision_function(X), self.classes_), axis=1)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]

    def __skrobust_describe__(self):
        network = DenseNetwork(None, self.weights_, self.biases_, negative_slope=0.3)
        return Description(network, Link.softmax())


@pytest.mark.parametrize("n_columns", [2, 40])  # with many, the search splits neurons
def test_leaky_relus_are_bounded_tightly_and_soundly(n_columns):
    X = np.random.default_rng(1).normal(size=(20, n_columns))
    model, epsilon = Leaky().fit(X, None), 0.5 / n_columns**0.5
    found = score_bounds(model, X, box(epsilon), time_limit=None if n_columns == 2 else 1)
    moves = np.random.default_rng(2).uniform(-2, 2, (2000, 1, n_columns)).clip(-1, 1) * epsilon
    points = np.vstack([*(X + moves), found.X_least, found.X_greatest])
    scores = model.predict_proba(points)[:, 1].reshape(-1, len(X))
    assert (found.lower <= scores).all() and (scores <= found.upper).all()
    if n_columns == 2:
        np.testing.assert_allclose(found.upper - found.lower, np.ptp(scores, axis=0), atol=1e-4)


def test_a_blank_that_the_network_cannot_take_is_an_error():
    X, y = data()
    with pytest.raises(ValueError, match=r"may blank .*0.*imputer"):
        certify(mlp().fit(X, y), X, y, ThreatModel(0.1, scale="absolute", erasable=[0]))
