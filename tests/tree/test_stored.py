"""Files written by a release open in every later one. Add samples; never regenerate these."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from skrobust.certify import certify
from skrobust.tree import from_json

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected_1.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"])


def test_json_of_version_1():
    tree = from_json((STORED / "tree_1.json").read_text())
    np.testing.assert_array_equal(tree.predict_proba(ROWS)[:, 0], EXPECTED["probabilities"][0])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_pickles():
    models = pickle.loads((STORED / "estimators_1.pkl").read_bytes())
    for model, expected in zip(models, EXPECTED["probabilities"], strict=True):
        np.testing.assert_array_equal(model.predict_proba(ROWS)[:, 0], expected)
        assert certify(model, ROWS, model.predict(ROWS), model.threat, reference=ROWS).lower > 0.5
        assert repr(clone(model)) == repr(model)
    assert len(models[0].history_) == 3
    assert models[0].equilibrium_.trees[0].predict(ROWS).shape == (25,)
