import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from skrobust.metrics import _regret_search, adversarial_accuracy, make_regret_scorer, max_regret
from skrobust.threat import ThreatModel

X, y = make_classification(120, 4, n_redundant=0, flip_y=0.2, random_state=1)
MODEL = LogisticRegression().fit(X, y)
THREAT = ThreatModel(0.5, scale="absolute")


@pytest.fixture
def oracle_fits(monkeypatch):
    fits, fit = [], DecisionTreeClassifier.fit

    def counted(tree, *args, **kwargs):
        fits.append(tree)
        return fit(tree, *args, **kwargs)

    monkeypatch.setattr(DecisionTreeClassifier, "fit", counted)
    _regret_search._oracle_scores.cache_clear()
    return fits


@pytest.mark.parametrize("depth", [1, 4, None])
@pytest.mark.parametrize("cells_per_call", [1, 2000])
def test_equals_a_plain_loop_over_the_perturbations(depth, cells_per_call, monkeypatch):
    monkeypatch.setattr(_regret_search, "_CELLS_PER_CALL", cells_per_call)
    oracle = DecisionTreeClassifier(max_depth=depth, random_state=0)
    rng = np.random.default_rng(np.random.RandomState(0).randint(2**31 - 1))
    moved = [X - 0.5 + rng.random(X.shape) for _ in range(30)]
    expected = max(oracle.fit(Z, y).score(Z, y) - MODEL.score(Z, y) for Z in moved)
    found = max_regret(MODEL, X, y, THREAT, oracle=oracle, n_perturbations=30, worst_case=False)
    assert found == pytest.approx(max(expected, 0))


def test_a_perfect_oracle_makes_regret_the_adversarial_error():
    regret = max_regret(MODEL, X, y, THREAT, oracle=DecisionTreeClassifier())
    assert regret == pytest.approx(1 - adversarial_accuracy(MODEL, X, y, THREAT))
    assert regret > max_regret(MODEL, X, y, THREAT, protocol="published", n_perturbations=500)


def test_published_protocol_fits_its_perfect_oracle_once(oracle_fits):
    assert max_regret(MODEL, X[:20], y[:20], THREAT, protocol="published") > 0
    assert [tree.max_depth for tree in oracle_fits] == [None]


def test_oracle_scores_are_shared_between_models_but_not_between_data(oracle_fits):
    scorer = make_regret_scorer(THREAT, n_perturbations=10, worst_case=False)
    scorer(MODEL, X, y)
    scorer(GaussianNB().fit(X, y), X, y)
    assert len(oracle_fits) == 10
    scorer(MODEL, X + 0.01, y)
    assert len(oracle_fits) == 20


def test_a_model_without_certificates_is_attacked():
    model = GaussianNB().fit(X, y)
    assert max_regret(model, X, y, THREAT) > max_regret(model, X, y, THREAT, worst_case=False)


@pytest.mark.parametrize(
    "arguments",
    [
        {"oracle": LinearRegression()},
        {"protocol": "theirs"},
        {"n_perturbations": 0, "worst_case": False},
    ],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises((ValueError, TypeError), match=next(iter(arguments))):
        make_regret_scorer(THREAT, **arguments)
