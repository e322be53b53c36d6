import json
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from skrobust.certify import certify
from skrobust.tree import RobustTreeClassifier, export_text, from_json, to_json


@pytest.fixture
def model(loans):
    return RobustTreeClassifier(0.01, "groot", 4).fit(*loans)


def test_a_round_trip_changes_nothing(model, loans):
    X, _ = loans
    copy = from_json(to_json(model))
    np.testing.assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    np.testing.assert_array_equal(copy.predict(X), model.predict(X))
    np.testing.assert_array_equal(copy.feature_names_in_, X.columns)
    assert to_json(copy) == to_json(model)


def test_scikit_learns_trees_keep_their_float32_routing(noisy):
    X, y = noisy
    cart = DecisionTreeClassifier(random_state=0).fit(np.where(X > 2, np.nan, X), y.astype(bool))
    tree, rows = cart.tree_, []
    for node in np.flatnonzero((tree.children_left >= 0) & np.isfinite(tree.threshold)):
        for cell in [*tree.threshold[node] * (1 + np.linspace(-1e-7, 1e-7, 9)), np.nan]:
            rows.append(np.where(np.arange(5) == tree.feature[node], cell, X[::10]))
    rows = np.concatenate(rows)
    copy = from_json(to_json(cart))
    np.testing.assert_array_equal(copy.apply(rows), cart.apply(rows))
    assert copy.classes_.dtype == bool


def chain(depth):
    """A valid document whose tree is one long path."""
    nodes = np.arange(2 * depth + 1)
    is_split = (nodes % 2 == 0) & (nodes < 2 * depth)
    document = json.loads(to_json(RobustTreeClassifier().fit([[0], [1]], [0, 1])))
    document["tree"] = {name: values * len(nodes) for name, values in document["tree"].items()}
    for name, values in [
        ("children_left", nodes + 1),
        ("children_right", nodes + 2),
        ("feature", 0),
    ]:
        document["tree"][name] = np.where(is_split, values, -1).tolist()
    return document


@pytest.mark.parametrize(
    ("name", "node", "value", "cause"),
    [
        ("children_left", 2, 0, "follow its parent"),
        ("children_left", 0, 99, "exactly one"),
        ("children_left", 0, 3, "exactly one"),
        ("children_left", 0, -1, "one child"),
        ("feature", 0, 1, "must be a column"),
        ("feature", 0, 0.5, "feature must hold"),
        ("threshold", 0, float("nan"), "threshold must hold"),
        ("value", 0, [[2, -1]], "probabilities"),
        ("value", 0, [[1]], "regular array"),
    ],
)
def test_malformed_nodes_are_named(name, node, value, cause):
    document = chain(3)
    document["tree"][name][node] = value
    with pytest.raises(ValueError, match=cause):
        from_json(json.dumps(document))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("tree.json", "JSON text"),
        ("[" * 100_000, "JSON text"),
        ("[]", "not from to_json"),
        ('{"format": "skrobust-tree", "version": 2}', "version 2"),
    ],
    ids=["path", "nested", "list", "newer"],
)
def test_other_text_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        from_json(text)


def test_depth_is_limited():
    deepest = from_json(json.dumps(chain(2000)))
    assert certify(deepest, [[0.0]], [0], 1, reference=[[0], [1]]).lower == 1
    with pytest.raises(ValueError, match="depth 2001"):
        from_json(json.dumps(chain(2001)))


def test_what_json_cannot_hold_is_refused():
    model = RobustTreeClassifier().fit(pd.DataFrame({("a", "b"): [0, 1]}), [0, 1])
    with pytest.raises(TypeError, match="JSON cannot hold"):
        to_json(model)


def test_fuzzed_documents_are_refused_or_work(model):
    rng, original = np.random.default_rng(0), json.loads(to_json(model))
    junk = [None, -1, 0, 1, 3, 2**31, 10**30, 0.5, 1e308, float("inf"), "x", True, [], [[0]], {}]
    n_opened = 0
    for _ in range(1500):
        document = parent = deepcopy(original)
        key = rng.choice(["tree"] * 10 + list(document))
        while isinstance(parent[key], list | dict) and rng.random() < 0.9:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else len(parent))
        if rng.random() < 0.1:
            del parent[key]
        else:
            parent[key] = junk[rng.integers(len(junk))]
        try:
            opened = from_json(json.dumps(document))
        except ValueError:
            continue
        n_opened += 1
        leaves = opened.tree_.apply(rng.normal(0, 100, (20, opened.n_features_in_)))
        assert (opened.tree_.children_left[leaves] < 0).all()
        assert export_text(opened).count("class:") == opened.get_n_leaves()
    assert 0 < n_opened < 500
