import numpy as np
import pytest

from skrobust import ThreatModel
from skrobust.tree import MetaSilvaeClassifier
from tests.tree.oracle import robust_rows


@pytest.mark.parametrize("share", [0.6, 0.9])
def test_fitness_mixes_accuracy_and_true_stability(share):
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = rng.normal(y[:, None], 0.5, (90, 2))
    threat = ThreatModel(0.1, scale="absolute")
    model = MetaSilvaeClassifier(threat, accuracy_weight=share, max_generations=15, random_state=0)
    stability = robust_rows(model.fit(X, y), X, model.predict(X), 0.1).mean()
    assert model.get_n_leaves() >= 3
    assert model.fitness_ == pytest.approx(share * model.score(X, y) + (1 - share) * stability)
