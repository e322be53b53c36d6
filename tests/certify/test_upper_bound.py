"""The bound on any model, against the best labelling of a small grid."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linear_sum_assignment

from skrobust import ThreatModel
from skrobust.certify import _upper_bound, accuracy_upper_bound, certify
from skrobust.certify._matching import matching_size
from skrobust.threat import Absolute, AnyOf
from tests.certify.oracle import options
from tests.threat.oracle import COUPLINGS, applicants, candidates, threat_with
from tests.victim.models import TREE_MODELS, grid_data


def best_accuracy(X, y, threat):
    """Find the most rows that one classifier can hold: no two of unlike class may meet."""
    regions = []
    for (_, row), label in zip(X.iterrows(), y, strict=True):
        is_attacked = threat.attacked_classes is None or label in threat.attacked_classes
        cells = [
            options(rule, row[name], X[name], None) if is_attacked else [row[name]]
            for name, rule in threat.features.items()
        ]
        cells = [["missing" if pd.isna(value) else value for value in cell] for cell in cells]
        regions.append(set(itertools.product(*cells)))
    kept = np.array(list(itertools.product([False, True], repeat=len(y))))
    for one, other in itertools.combinations(range(len(y)), 2):
        if y[one] != y[other] and regions[one] & regions[other]:
            kept = kept[~(kept[:, one] & kept[:, other])]
    return kept.sum(axis=1).max() / len(y)


@pytest.mark.parametrize("seed", range(30))
def test_it_is_attained_for_two_classes_and_valid_for_more(seed):
    rng, n_classes = np.random.default_rng(seed), 2 + (seed % 3 == 0)
    X = pd.DataFrame({"x": rng.integers(0, 7, 12), "kind": ["p", "q", "r"] * 4})
    X, y = X.mask(rng.random(X.shape) < 0.1), rng.permutation(12) % n_classes
    rules = {"x": Absolute(*rng.integers(0, 2, 2), integer=True)}
    rules["kind"] = AnyOf() if seed % 2 else AnyOf(["q"])
    threat = ThreatModel(0, features=rules, attacked_classes=[1] if seed % 5 < 2 else None)
    bound, best = accuracy_upper_bound(X, y, threat), best_accuracy(X, y, threat)
    assert bound == best if n_classes == 2 else best <= bound < 1


def test_columns_past_those_that_are_screened_first():
    X = np.random.default_rng(0).random((16, 40))
    y = np.arange(16) % 2
    distances = np.abs(X[y == 0, None] - X[y == 1]).max(axis=2)
    half = distances.min() / 2
    bounds = [
        accuracy_upper_bound(X, y, ThreatModel(half + d, scale="absolute")) for d in (-1e-9, 1e-9)
    ]
    assert bounds == [1, 15 / 16]


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", ["our tree", "deep forest"])
def test_no_model_exceeds_it(name, n_classes):
    X, y = grid_data(n_classes)
    certificate = certify(TREE_MODELS[name]().fit(X, y), X, y, 0.1, reference=X)
    assert certificate.upper <= accuracy_upper_bound(X, y, 0.1) < 1


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 80), ("MAX_PAIRS", 300)])
def test_past_its_limits_it_is_looser_but_valid(monkeypatch, limit, value):
    X, y = grid_data()
    exact = accuracy_upper_bound(X, y, 0.15)
    monkeypatch.setattr(_upper_bound, limit, value)
    assert exact < accuracy_upper_bound(X, y, 0.15) < 0.9


def test_the_matching_is_as_large_as_the_best_assignment():
    rng = np.random.default_rng(0)
    for _ in range(200):
        pairs = rng.random(rng.integers(1, 60, 2)) < rng.uniform(0, 0.12)
        best = pairs[linear_sum_assignment(pairs, maximize=True)].sum()
        assert matching_size(sparse.csr_array(pairs)) == best


def test_long_chains_of_overlaps_end_with_the_bound_of_a_sweep():
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    y = x + rng.integers(0, 2, len(x)) > 0.5
    rivals, n_errors, at = np.sort(x[y]), 0, 0
    for own in np.sort(x[~y]):  # on a line, it is best to take the first rival within reach
        at = max(at, np.searchsorted(rivals + 0.08, own - 0.08))
        if at < len(rivals) and rivals[at] - 0.08 <= own + 0.08:
            n_errors, at = n_errors + 1, at + 1
    bound = accuracy_upper_bound(x[:, None], y, ThreatModel(0.08, scale="absolute"))
    assert bound == pytest.approx(1 - n_errors / len(x))


@pytest.mark.parametrize("coupling", COUPLINGS)
def test_under_couplings_it_is_valid_and_near_the_listed_optimum(coupling):
    X = applicants(24, seed=1)
    X[["a", "c"]] *= 2  # so that not all rows meet
    X["ratio"] = X["a"] / X["b"] if "derived" in COUPLINGS[coupling] else 0.0
    y = np.arange(len(X)) % 2
    reached = []
    for row in X.itertuples():
        frame, valid = candidates(row, coupling)
        reached.append(set(frame[valid].astype(object).fillna("blank").itertuples(index=False)))
    meet = np.array([[bool(ours & theirs) for theirs in reached[1::2]] for ours in reached[::2]])
    best = 1 - meet[linear_sum_assignment(meet, maximize=True)].sum() / len(X)
    assert best < 1
    assert best - 1e-12 <= accuracy_upper_bound(X, y, threat_with(coupling)) <= best + 1.1 / len(X)
