"""Networks pickled by a release must open in every later one, and predict the same.

Never write a stored file again. To add one, run ``python -m tests.neural_network.test_pickles``.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import skrobust
from skrobust import ThreatModel, neural_network
from skrobust.threat import AnyOf

FOLDER = Path(__file__).with_name("stored")


def table(shift=0):
    steps = np.arange(60)
    X = pd.DataFrame(
        {
            "size": steps * 37 % 60 + shift,
            "age": np.where(steps % 9 == 0, np.nan, steps),
            "town": np.array(["a", "b", "c"])[steps % 3],
        }
    )
    return X, np.where(steps * 37 % 60 + steps > 60, "yes", "no")


def test_stored_networks_predict_as_they_did_and_can_be_refitted():
    stored = [pickle.loads(path.read_bytes()) for path in FOLDER.glob("*.pickle")]
    assert stored
    for model, clean, drifted in (entry for entries in stored for entry in entries):
        np.testing.assert_allclose(model.predict_proba(table()[0]), clean, atol=1e-9)
        np.testing.assert_allclose(model.predict_proba(table(100)[0]), drifted, atol=1e-9)
        assert clone(model).fit(*table()).n_iter_ == model.n_iter_


@pytest.mark.parametrize("training", ["standard", "certified"])
def test_the_skorch_net_keeps_no_training_rows(training):
    rng, sizes = np.random.default_rng(0), []
    for n_rows in (100, 3000):
        model = neural_network.NetClassifier((4,), training=training, max_epochs=1)
        model.set_params(early_stopping=True).fit(rng.random((n_rows, 3)), np.arange(n_rows) % 2)
        sizes.append(len(pickle.dumps(model)))
    assert sizes[1] < sizes[0] + 500


def store():
    threat = ThreatModel(0.05, features={"town": AnyOf()})
    shared = {"hidden_layer_sizes": (4,), "max_epochs": 3, "random_state": 0}
    models = [
        neural_network.NetClassifier(training="certified", threat=threat, **shared),
        neural_network.D1Classifier.published(**shared),
        neural_network.D2Classifier(dynamic=True, **shared),
        neural_network.ThermometerClassifier(n_bins=4, early_stopping=True, **shared),
        neural_network.D2A3Classifier(**shared),
        neural_network.D2A3NClassifier(**shared),
    ]
    entries = [
        (model.fit(*table()), *(model.predict_proba(table(shift)[0]) for shift in (0, 100)))
        for model in models
    ]
    FOLDER.mkdir(exist_ok=True)
    with (FOLDER / f"networks-{skrobust.__version__}.pickle").open("xb") as file:
        pickle.dump(entries, file, protocol=5)


if __name__ == "__main__":
    store()
