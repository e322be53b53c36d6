import numpy as np
import pytest
from joblib import parallel_config
from sklearn.datasets import make_moons

from skrobust.certify import certify
from skrobust.ensemble import CoEvoForestClassifier, RobustForestClassifier
from skrobust.tree import RobustTreeClassifier, to_json

X, y = make_moons(200, noise=0.3, random_state=0)


def islands(**settings):
    defaults = {"threat": 0.03, "n_estimators": 4, "max_generations": 6, "migrate_every": 3}
    return CoEvoForestClassifier(**defaults | settings, random_state=0)


@pytest.mark.parametrize("forest", [RobustForestClassifier(0.03, 6, random_state=0), islands()])
def test_it_is_the_vote_of_its_trees(forest):
    trees = forest.fit(X, y).estimators_
    assert len({to_json(tree) for tree in trees}) > 1
    votes = forest.weights_ @ [tree.predict(X) for tree in trees]
    np.testing.assert_allclose(forest.predict_proba(X), np.c_[1 - votes, votes], atol=1e-12)
    robust_votes = forest.weights_ @ [certify(t, X, y, 0.03, reference=X).robust for t in trees]
    certificate = certify(forest, X, y, 0.03, reference=X)
    assert certificate.lower == certificate.upper
    assert certificate.robust[robust_votes > 0.501].all()


def test_one_tree_without_sampling_is_the_greedy_tree():
    forest = RobustForestClassifier(0.03, 1, bootstrap=False, max_features=1.0, look_ahead=None)
    forest.fit(X, y)
    assert to_json(forest.estimators_[0]) == to_json(RobustTreeClassifier(0.03).fit(X, y))


def test_bagged_trees_look_past_a_split_that_gains_nothing():
    rows = np.random.default_rng(0).random((600, 2))
    corner = (rows > 0.62).all(axis=1)  # a minority on both sides of every cut
    forest = RobustForestClassifier(0.01, 5, max_features=1.0, random_state=0)
    assert forest.fit(rows, corner).score(rows, corner) > 0.97
    assert not forest.set_params(look_ahead=None).fit(rows, corner).predict(rows).mean() > 0.05


def test_the_equilibrium_deals_its_share_of_the_votes():
    equal, some = (islands(nash_share=share).fit(X, y).weights_ for share in (0, 0.4))
    np.testing.assert_allclose(equal, 0.25)
    assert some.sum() == pytest.approx(1)
    assert some.min() >= 0.15 - 1e-12
    assert some.max() > 0.25


def test_migration_spreads_the_best_tree():
    settings = {"max_samples": 1.0, "local_search": 0, "migrate_every": 1, "max_generations": 12}
    apart, joined = (
        [
            certify(tree, X, y, 0.03, reference=X).lower
            for tree in islands(n_migrants=count, size_penalty=0, **settings).fit(X, y).estimators_
        ]
        for count in (0, 1)
    )
    assert np.ptp(joined) < np.ptp(apart)
    assert np.mean(joined) > np.mean(apart)


def test_processes_give_the_same_forest():
    expected = islands().fit(X, y).predict_proba(X)
    with parallel_config("loky", max_nbytes=1):
        np.testing.assert_array_equal(islands(n_jobs=2).fit(X, y).predict_proba(X), expected)


@pytest.mark.parametrize("name", ["n_estimators", "max_samples", "migrate_every", "n_trees"])
def test_bad_settings_are_named(name):
    with pytest.raises(ValueError, match=name):
        islands(**{name: 0}).fit(X, y)
