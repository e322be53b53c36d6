from itertools import permutations, product

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.tree import RobustTreeClassifier
from tests.tree.oracle import robust_rows

EPSILON = 0.1
THREAT = ThreatModel(EPSILON, scale="absolute")
NO_MINIMA = {"min_samples_split": 2, "min_samples_leaf": 1}


def small_set(seed, n_classes=2, n_rows=30):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    return rng.normal(0.3 * y[:, None], 0.25, (n_rows, 2)), y


def all_cuts(X):
    for column in range(X.shape[1]):
        ends = np.sort(np.r_[X[:, column] - EPSILON, X[:, column] + EPSILON])
        for threshold in (ends[1:] + ends[:-1]) / 2:
            yield column, threshold


def sides(X, column, threshold):
    return X[:, column] + EPSILON <= threshold, X[:, column] - EPSILON > threshold


def impurity(left, totals):
    return sum(s.sum() - (s**2).sum() / s.sum() for s in (left, totals - left))


def worst_impurity(criterion, X, y, column, threshold):
    left, right = sides(X, column, threshold)
    if not left.any() or not right.any():
        return np.inf
    least, most, clean, totals = (
        np.bincount(y[rows], minlength=2)
        for rows in (left, ~right, X[:, column] <= threshold, slice(None))
    )
    if criterion == "rigdt":
        placements = [least, most, clean, least + most - clean]
    else:
        placements = map(np.array, product(*map(np.linspace, least, most, [12, 12])))
    return max(impurity(placed, totals) for placed in placements)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("seed", range(5))
def test_an_fprdt_stump_is_the_best_of_all_stumps(seed, n_classes):
    X, y = small_set(seed, n_classes)
    best = max(
        ((left & (y == one)) | (right & (y == other))).sum()
        for left, right in (sides(X, *cut) for cut in all_cuts(X))
        for one, other in permutations(range(n_classes), 2)
    )
    stump = RobustTreeClassifier(THREAT, max_depth=1, **NO_MINIMA).fit(X, y)
    assert robust_rows(stump, X, y, EPSILON).sum() == max(best, np.bincount(y).max())


@pytest.mark.parametrize("criterion", ["groot", "rigdt"])
@pytest.mark.parametrize("seed", range(3))
def test_the_first_split_has_the_least_worst_case_impurity(seed, criterion):
    X, y = small_set(seed, n_rows=20)
    tree = RobustTreeClassifier(THREAT, criterion, 1, **NO_MINIMA).fit(X, y).tree_
    best = min(worst_impurity(criterion, X, y, *cut) for cut in all_cuts(X))
    found = worst_impurity(criterion, X, y, tree.feature[0], tree.threshold[0])
    assert found == pytest.approx(best, abs=0.02)


@pytest.mark.parametrize("criterion", ["groot", "rigdt", "gini"])
def test_without_a_threat_the_first_split_is_carts(criterion):
    X, y = small_set(0, n_classes=3, n_rows=90)
    ours = RobustTreeClassifier(0, criterion, 1, **NO_MINIMA).fit(X, y)
    cart = DecisionTreeClassifier(max_depth=1).fit(X, y)
    np.testing.assert_array_equal(ours.apply(X), cart.apply(X))


def test_each_level_of_fprdt_wins_rows():
    X, y = small_set(1, n_classes=4, n_rows=200)
    won = [
        robust_rows(RobustTreeClassifier(THREAT, max_depth=depth).fit(X, y), X, y, EPSILON).sum()
        for depth in (1, 2, 4, None)
    ]
    assert won == sorted(won)
    assert won[0] < won[-1]
