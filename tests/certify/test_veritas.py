"""Full-sized ensembles against an independent verifier."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from benchmarks._common import made_up
from benchmarks.certificates import veritas_verdicts
from skrobust import ThreatModel
from skrobust.certify import certify
from tests.victim.models import lightgbm, xgboost

pytest.importorskip("veritas")


@pytest.mark.parametrize(
    "make",
    [
        lambda: RandomForestClassifier(40, max_depth=6, random_state=0),
        lambda: xgboost(n_estimators=60, max_depth=4, base_score=0.5),
        lambda: lightgbm(n_estimators=60, learning_rate=0.1),
    ],
)
def test_verdicts_equal_those_of_veritas(make):
    X, y = made_up(400)
    model, X, y = make().fit(X[:340], y[:340]), X[340:], y[340:]
    certificate = certify(model, X, y, ThreatModel(0.04, scale="absolute"))
    theirs = veritas_verdicts(model, X, y, 0.04)
    decided = theirs >= 0
    assert decided.mean() > 0.9 and 0.1 < certificate.lower == certificate.upper < model.score(X, y)
    np.testing.assert_array_equal(certificate.robust[decided], theirs[decided] == 1)
