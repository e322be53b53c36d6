"""Random models, steps, dtypes, containers and threats, against the model's own answers.

``make test-differential`` runs many more cases. Each is a function of its seed alone.
"""

import os

import numpy as np
import pytest

from skrobust.attacks import RandomSearch
from skrobust.certify import UnsupportedModelError, certify, nearest_flip, score_bounds
from tests.differential.cases import SMOOTH_MODELS, draw_case

pytestmark = pytest.mark.filterwarnings("ignore")  # unknown categories, narrow bins, few iterations

N_CASES = int(os.environ.get("SKROBUST_CASES", "14"))
FOUND_A_FAULT = {
    1202,  # a float32 column of X_least was widened, which changed other rows' scores
    1692,  # LightGBM does not read -1e-35 as zero in a polars frame
    1779,  # as 1202, with int8
}


@pytest.mark.parametrize("seed", sorted({*range(N_CASES), *FOUND_A_FAULT}))
def test_a_random_case(seed):
    case = draw_case(seed)
    print(case.recipe, case.storage, case.threat)  # shown on failure
    try:
        check_certify(case)
    except UnsupportedModelError as refusal:
        if "falls as its score rises" in str(refusal):
            pytest.skip("rightly refused: a calibrator has turned the model's ranking around")
        if overwrites_shared_cells(case.recipe):
            pytest.skip("rightly refused: one part of the model writes to what another reads")
        raise
    has_one_score = len(case.model.classes_) == 2 and hasattr(case.model, "predict_proba")
    others = [check_nearest_flip, check_attack, *[check_score_bounds] * 2 * has_one_score]
    others[seed % len(others)](case)


def overwrites_shared_cells(recipe):
    writes_a = recipe.get("a") == "in place"
    writes_b = "in place" in (recipe.get("b"), recipe.get("second b"))
    return (writes_b and recipe["second b"]) or (
        (writes_a or writes_b) and recipe["wrapper"] == "folds"
    )


def seconds(case):
    """An exact answer must not depend on the machine. Bounds must be right at any time."""
    return 300 if is_exact(case) else 3


def is_exact(case):
    """Trees leave nothing undecided, unless they are averaged or formulas bind free moves."""
    is_one_tree_model = case.recipe["wrapper"] not in ("folds", "vote")
    is_tree_model = case.recipe["model"] not in SMOOTH_MODELS and is_one_tree_model
    has_relations = case.threat.derived or case.threat.constrained or case.recipe.get("derives")
    if overwrites_shared_cells(case.recipe):  # whether it does depends on each column's dtype
        return False
    return is_tree_model and (case.threat.is_discrete or not has_relations)


def is_float32(case):
    return case.storage.numbers == "float32"


def assert_reachable(case, X_new, may_move):
    assert type(X_new) is type(case.X)
    for row, new, moves in zip(case.rows, case.storage.read(X_new), may_move, strict=True):
        assert case.threat.allows(row, new) if moves else new == row, (row, new)


def over_each_row(case, reduce, values):
    return reduce.reduceat(values, np.searchsorted(case.owners, range(len(case.rows))))


def check_certify(case):
    X, options = case.X, {"reference": case.reference, "threshold": case.threshold}
    found = certify(case.subject, X, case.y, case.threat_model, time_limit=seconds(case), **options)
    assert case.storage.read(X) == case.rows  # nothing wrote to it
    is_right = case.predict(case.X) == case.y
    can_fail = over_each_row(case, np.logical_or, case.answers != case.y[case.owners])
    survives = is_right & ~(can_fail & case.attacked)
    assert not (found.robust & ~survives).any(), "a false proof"
    assert_reachable(case, found.X_adv, found.broken & is_right & case.attacked)
    assert (case.predict(found.X_adv) != case.y)[found.broken].all()
    if is_exact(case):
        # A proof covers float32 rows in float64 too, and the model may answer those otherwise.
        excuses = {"the model's own rounding decides"} if is_float32(case) else set()
        assert set(found.reasons[found.undecided]) <= excuses


def check_attack(case):
    attack = RandomSearch(case.subject, case.threat_model, n_queries=10, random_state=0)
    assert_reachable(case, attack.fit(case.reference).transform(case.X, case.y), case.attacked)


def check_score_bounds(case):
    found = score_bounds(
        case.subject, case.X, case.threat_model, reference=case.reference, time_limit=seconds(case)
    )
    scores = case.model.predict_proba(case.storage.write(case.reached))[:, 1]
    assert (found.lower <= over_each_row(case, np.minimum, scores) + 1e-6).all()
    assert (found.upper >= over_each_row(case, np.maximum, scores) - 1e-6).all()
    for attained, X_new in [(found.least, found.X_least), (found.greatest, found.X_greatest)]:
        assert_reachable(case, X_new, [True] * len(case.rows))
        np.testing.assert_allclose(case.model.predict_proba(X_new)[:, 1], attained, atol=1e-5)
    if is_exact(case):
        gaps = np.maximum(found.least - found.lower, found.upper - found.greatest)
        assert (gaps >= -1e-6).all()
        assert (gaps > 1e-4).mean() <= (0.25 if is_float32(case) else 0)


def check_nearest_flip(case):
    options = {
        "reference": case.reference,
        "threshold": case.threshold,
        "time_limit": seconds(case),
    }
    threat = case.threat.model(case.storage, None)
    found = nearest_flip(case.subject, case.X, threat, measure="changes", **options)
    own = case.predict(case.X)
    pairs = zip(case.owners, case.reached, strict=True)
    sizes = np.array([len(case.threat.changed(case.rows[owner], new)) for owner, new in pairs])
    fewest = over_each_row(
        case, np.minimum, np.where(case.answers != own[case.owners], sizes, np.inf)
    )
    assert (found.lower <= fewest).all()
    flips = np.isfinite(found.upper)
    assert_reachable(case, found.X_adv, flips)
    assert (case.predict(found.X_adv) != own)[flips].all()
    if is_exact(case):
        np.testing.assert_array_equal(found.lower, found.upper)
