"""Trees and ensembles against brute force."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.ensemble import CoEvoForestClassifier, RobustForestClassifier
from skrobust.threat import Absolute, AnyOf, Relative
from tests.certify.oracle import assert_exact, brute_force
from tests.victim.models import MILD, TREE_MODELS, grid_data, hist, lightgbm, xgboost

WHOLE = ThreatModel(
    0,
    features={
        "a": Absolute(1, integer=True),
        "b": Absolute(0, 2, integer=True),
        "d": AnyOf([-3, 4]),
    },
)
# The ends of these moves fall on thresholds, where "<" and "<=" differ.
FREE = ThreatModel(0, features={"a": Absolute(0.5, 1), "c": Relative(0.25)})


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", TREE_MODELS)
def test_verdicts_equal_brute_force(name, n_classes):
    X, y = grid_data(n_classes, gaps=name not in ("boosting", "adaboost"))
    model = TREE_MODELS[name]().fit(X, y)
    X, y = X[:120], y[:120]
    # Extra trees cut anywhere, so that no grid covers a continuous threat.
    for threat in [WHOLE] if "extra" in name else [WHOLE, FREE]:
        assert_exact(certify(model, X, y, threat), model, X, y, threat)


@pytest.mark.parametrize(
    "make",
    [
        TREE_MODELS["our tree"],
        TREE_MODELS["our forest"],
        lambda: hist(categorical_features="from_dtype"),
        lambda: xgboost(enable_categorical=True, max_cat_to_onehot=1),
        lambda: xgboost(enable_categorical=True, max_cat_to_onehot=9),
        lambda: lightgbm(min_data_per_group=5, max_cat_to_onehot=1, cat_smooth=1),
    ],
)
def test_models_that_take_categories_themselves(make, loans):
    X, y = loans[0].astype({"region": "category"}), (loans[1] == "bad").to_numpy(int)
    X["purpose"] = X["purpose"].cat.reorder_categories(["travel", "car", "study", "home"])
    rules = {"months": Absolute(3, integer=True), "purpose": AnyOf(), "region": AnyOf()}
    threat, model = ThreatModel(0, features=rules), make().fit(X, y)
    rows = (
        X["purpose"] != "home"
    ).to_numpy()  # so that the codes of these rows are not the model's
    assert_exact(
        certify(model, X[rows], y[rows], threat, reference=X), model, X[rows], y[rows], threat, X
    )


@pytest.mark.parametrize("name", ["deep forest", "our forest", "xgboost"])
def test_searches_that_backtrack_far(name):
    X, y = grid_data(n_rows=600)
    model = TREE_MODELS[name]().set_params(n_estimators=60).fit(X, y)
    threat = ThreatModel(0, features=dict.fromkeys(X, Absolute(2, integer=True)))
    assert_exact(certify(model, X[:60], y[:60], threat), model, X[:60], y[:60], threat)


def test_more_categories_than_one_word_of_bits():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"code": pd.Categorical(rng.integers(0, 150, 1500)), "x": rng.normal(size=1500)}
    )
    y = (X["x"] + X["code"].astype(int) % 3 > 1).to_numpy(int)
    model = hist(categorical_features="from_dtype").fit(X, y)
    threat = ThreatModel(0, features={"code": AnyOf([1, 64, 130, 149])})
    assert_exact(
        certify(model, X[:200], y[:200], threat, reference=X), model, X[:200], y[:200], threat, X
    )


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "weights",
    [[1] * 10, [1, 0] * 5, [1, 2, 1, 1, 2, 1, 1, 1, 3, 1], [1, 2, 3, 4, 5, 1, 2, 3, 4, 5]],
)
def test_tied_votes_are_decided(weights, n_classes):
    X, y = grid_data(n_classes, n_rows=600)
    forest = RobustForestClassifier(MILD, 10, max_features=0.25, random_state=0).fit(X, y)
    forest.weights_ = np.array(weights) / sum(weights)
    votes = np.sort(forest.predict_proba(X), axis=1)
    assert np.isclose(votes[:, -1], votes[:, -2]).any() or 0 in weights
    assert_exact(certify(forest, X, y, WHOLE), forest, X, y, WHOLE)


def test_a_forest_with_nash_weights():
    X, y = grid_data(3)
    forest = CoEvoForestClassifier(MILD, 5, random_state=0).fit(X, y)
    assert_exact(certify(forest, X, y, WHOLE), forest, X, y, WHOLE)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ties_that_rounding_decides(n_classes):
    X, y = grid_data(n_classes, n_rows=600)
    forest = RandomForestClassifier(4, min_samples_leaf=3, bootstrap=False, random_state=0).fit(
        X, y
    )
    assert_exact(certify(forest, X, y, WHOLE), forest, X, y, WHOLE)


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
@pytest.mark.parametrize("make", [xgboost, lightgbm])
def test_early_stopping_drops_the_later_trees(make):
    X, y = grid_data()
    model = make(n_estimators=60, learning_rate=0.9, early_stopping_rounds=5)
    model.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])])
    assert_exact(certify(model, X, y, WHOLE), model, X, y, WHOLE)


def test_a_path_whose_tests_contradict_each_other_is_not_taken():
    X, y = pd.DataFrame({"a": [0.0, 2, 4, 6]}), np.array([0, 0, 1, 0])
    tree = DecisionTreeClassifier().fit(X, y)
    tree.tree_.threshold[tree.tree_.threshold == 5] = 1  # class 1 now needs 3 < a <= 1
    threat = ThreatModel(0, features={"a": Absolute(9)})
    np.testing.assert_array_equal(certify(tree, X, y, threat).robust, y == 0)
    np.testing.assert_array_equal(brute_force(tree, X, y, threat), y == 0)


@pytest.mark.parametrize("name", ["tree", "deep forest", "xgboost", "lightgbm", "hist", "our tree"])
@pytest.mark.parametrize("scale", [1e-4, 0.1, 1e9])
def test_the_verdict_turns_at_the_float_where_the_model_does(name, scale):
    X, y = np.repeat([[1.0], [4.0]], 30, axis=0) * scale, np.repeat([0, 1], 30)
    model = TREE_MODELS[name]().fit(X, y)
    low, high = X[0, 0], X[-1, 0]
    while np.nextafter(low, np.inf) < high:
        middle = (low + high) / 2
        low, high = (low, middle) if model.predict([[middle]])[0] else (middle, high)
    for reach, is_robust in [(low, True), (high, False)]:
        threat = ThreatModel(10 * scale, scale="absolute", bounds=(None, reach))
        certificate = certify(model, X[:1], y[:1], threat)
        assert (certificate.robust[0], certificate.broken[0]) == (is_robust, not is_robust)


def test_lightgbm_reads_an_integer_array_in_single_precision():
    X, y = 2**30 + np.repeat([[0], [200]], 30, axis=0), np.repeat([0, 1], 30)
    model = lightgbm().fit(X.astype(float), y)
    assert model.predict(X[:1] + 70) == 1 and model.predict(X[:1] + 70.0) == 0
    threat = ThreatModel(0, features={0: Absolute(70, integer=True)})
    certificate = certify(model, X[:1], y[:1], threat)
    assert certificate.broken[0] and model.predict(certificate.X_adv) == 1
