"""RandomSearch and StrongestAttack, against exact figures."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from skrobust.attacks import PGD, RandomSearch, StrongestAttack
from skrobust.certify import certify
from skrobust.threat import Absolute, ThreatModel
from tests.attacks.conftest import CREDIT, WithoutProofs, loan_pipeline, survivors


@pytest.mark.parametrize("methods", [["predict"], ["predict_proba"], ["predict_proba", "classes_"]])
def test_random_search_needs_only_one_method(blobs, mlp, methods):
    X, y = blobs
    model = SimpleNamespace(**{name: getattr(mlp, name) for name in methods})
    found = mlp.score(RandomSearch(model, random_state=0).fit_transform(X, y), y)
    assert found <= mlp.score(PGD(mlp, random_state=0).fit_transform(X, y), y) + 0.03


def test_random_search_keeps_to_its_queries(blobs, mlp):
    asked = []
    model = SimpleNamespace(predict_proba=lambda X: asked.append(len(X)) or mlp.predict_proba(X))
    model.predict, model.classes_ = mlp.predict, mlp.classes_
    attack = RandomSearch(model, 1e-6, n_queries=37).fit(*blobs)
    attack.transform(blobs[0][:1])
    assert sum(asked) == 1 + 37


def test_only_predict_decides_what_is_broken(blobs):
    X, y = blobs[0], blobs[1] == 1
    linear = LogisticRegression(C=100).fit(X, y)
    model = FixedThresholdClassifier(linear, threshold=0.2).fit(X, y)
    leads = (linear.decision_function(X) - np.log(0.2 / 0.8)) * np.where(y, 1, -1)
    X_adv = RandomSearch(model, 0.05).fit_transform(X, y)
    np.testing.assert_array_equal(model.predict(X_adv) == y, leads > 0.05 * abs(linear.coef_).sum())


@pytest.mark.parametrize("attack", [StrongestAttack, WithoutProofs])
def test_strongest_attack_equals_the_certificate(loans, attack):
    X, y = loans
    model = loan_pipeline(LogisticRegression()).fit(X[:300], y[:300])
    threat = ThreatModel(0.05, features=CREDIT.features, bounds={"months": (6, 59)})
    X_adv = attack(model, threat).fit(X[:300]).transform(X[300:], y[300:])
    exact = certify(model, X[300:], y[300:], threat, reference=X[:300])
    np.testing.assert_array_equal(model.predict(X_adv) == y[300:], exact.robust)
    assert X_adv[exact.robust].equals(X[300:][exact.robust])


@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        GaussianNB(),
        KNeighborsClassifier(1),
        DecisionTreeClassifier(random_state=0),
        make_pipeline(PCA(3), DecisionTreeClassifier(random_state=0)),
        make_pipeline(KBinsDiscretizer(12, strategy="uniform"), SVC()),
    ],
)
def test_searches_alone_come_close_to_brute_force(blobs, model):
    X, y = np.rint(blobs[0][:, :4] * 20), blobs[1]
    model.fit(X[:140], y[:140])
    X, y = X[140:], y[140:]
    moves = np.array(list(itertools.product([-1, 0, 1], repeat=4)))
    predictions = model.predict((X + moves[:, None]).reshape(-1, 4)).reshape(len(moves), -1)
    robust = (predictions == y).all(axis=0)
    threat = ThreatModel(0, features=dict.fromkeys(range(4), Absolute(1, integer=True)))
    found = survivors(model, X, WithoutProofs(model, threat, random_state=0).fit_transform(X, y), y)
    assert found[robust].all()
    assert found.sum() <= robust.sum() + 1


def test_the_search_over_bins_finds_a_narrow_one():
    X = np.r_[np.linspace(0, 0.4, 20), np.linspace(0.5, 0.5001, 60), np.linspace(0.6, 1, 20)]
    X, y = X[:, None], np.arange(100) // 20 == 2
    bins = KBinsDiscretizer(5, quantile_method="linear")
    model = make_pipeline(bins, KNeighborsClassifier(1)).fit(X, y)
    attack = StrongestAttack(model, 0.5, random_state=0).fit(X)
    assert model.predict(attack.transform(X[[10, 90]])).all()


def test_running_out_of_time_is_reported(blobs):
    attack = StrongestAttack(SVC(), time_limit=0).fit(*blobs)
    with pytest.warns(UserWarning, match="time_limit=0"):
        np.testing.assert_array_equal(attack.transform(*blobs), blobs[0])
