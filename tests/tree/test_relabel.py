from copy import deepcopy
from itertools import product

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from skrobust.certify import certify
from skrobust.metrics import adversarial_accuracy
from skrobust.threat import Absolute, AnyOf, ThreatModel
from skrobust.tree import RobustTreeClassifier, _relabel, relabel


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "threat",
    [
        ThreatModel(0.15),
        ThreatModel(0.3, attacked_classes=[1]),
        ThreatModel(0.1, features={0: AnyOf([2, 7]), 1: Absolute(0, 2, integer=True)}),
    ],
)
def test_no_labelling_of_two_classes_is_better(seed, threat):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(10, size=(50, 3)).astype(float), rng.integers(5, size=50)
    y = (X.sum(axis=1) + rng.normal(0, 4, 50) > 13).astype(int)
    X[rng.random(50) < 0.1, 2] = np.nan
    cart = DecisionTreeClassifier(max_leaf_nodes=6, random_state=0).fit(X, y)

    def won(model):
        return weights[certify(model, X, y, threat, reference=X).robust].sum()

    trial, scores = deepcopy(cart), []
    for labels in product([0, 1], repeat=6):
        trial.tree_.value[cart.tree_.children_left < 0, 0] = np.eye(2)[list(labels)]
        scores.append(won(trial))
    assert won(relabel(cart, X, y, threat, sample_weight=weights)) == max(scores)


def test_many_classes_gain_and_the_original_stays():
    rng = np.random.default_rng(0)
    y = rng.choice(["a", "b", "c", "d"], 400)
    X = rng.normal(y.view(np.int32)[:, None] * 1.5, 1, (400, 2))
    cart = DecisionTreeClassifier(random_state=0).fit(X, y)
    better = relabel(cart, X, y, 0.05)
    before, after = (adversarial_accuracy(m, X, y, 0.05, reference=X) for m in (cart, better))
    assert after > before + 0.15
    assert type(better) is DecisionTreeClassifier
    assert cart.score(X, y) == 1


def test_our_trees_on_real_tables(loans):
    X, y = loans
    model = RobustTreeClassifier(0, "gini", min_samples_leaf=1).fit(X, y)
    threat = ThreatModel(0.1, features={"purpose": AnyOf()})
    before, after = (
        adversarial_accuracy(m, X, y, threat, reference=X)
        for m in (model, relabel(model, X, y, threat))
    )
    assert after > before


def test_refusals(noisy, monkeypatch):
    X, y = noisy
    cart = DecisionTreeClassifier().fit(X, y)
    with pytest.raises(TypeError, match="single classification tree"):
        relabel(RandomForestClassifier(), X, y, 0.1)
    with pytest.raises(ValueError, match=r"labels \[2\]"):
        relabel(cart, X, y + 1, 0.1)
    monkeypatch.setattr(_relabel, "MAX_PAIRS", 400)
    with pytest.raises(ValueError, match="more than 400 leaves"):
        relabel(cart, X, y, 0.1)
