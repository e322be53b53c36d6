import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

from skrobust.tree import RobustTreeClassifier, export_text, plot_tree


def test_categories_and_gaps_are_put_in_words():
    X = pd.DataFrame({"purpose": ["car", "home", "study", None] * 10})
    model = RobustTreeClassifier().fit(X, ["bad", "good", "bad", "good"] * 10)
    lines = export_text(model, show_missing=True).splitlines()
    assert dict(zip(lines[::2], lines[1::2], strict=True)) == {
        "|--- purpose in {car, study}": "|   |--- class: bad",
        "|--- purpose is home or missing": "|   |--- class: good",
    }
    model.fit([[1], [np.nan]] * 10, [0, 1] * 10)
    assert "|--- age is missing\n|   |--- class: 1" in export_text(model, feature_names=["age"])


def test_large_thresholds_keep_their_units():
    model = RobustTreeClassifier().fit([[1e9], [1e9 + 5]] * 10, [0, 1] * 10)
    assert "x0 <= 1000000002.5" in export_text(model)


def test_every_leaf_is_shown_unless_cut_off(noisy):
    cart = DecisionTreeClassifier(max_depth=4).fit(*noisy)
    assert export_text(cart).count("class:") == cart.get_n_leaves()
    assert export_text(cart, max_depth=1).count("...") == 2
    texts = [text.get_text() for text in plot_tree(cart).texts]
    assert sum(text.startswith("class:") for text in texts) == cart.get_n_leaves()
    plt.close()


def test_names_are_not_read_as_formulas():
    name = r"$\bad{$"
    model = RobustTreeClassifier().fit(pd.DataFrame({name: [0, 1] * 10}), [name, "b"] * 10)
    ax = plot_tree(model)
    ax.figure.savefig(io.BytesIO())
    assert ax.texts[0].get_text() == f"{name} <= 0.5"
    plt.close()


def test_refusals():
    model = DecisionTreeClassifier().fit(np.arange(300)[:, None], np.arange(300) % 2)
    with pytest.raises(ValueError, match="300 leaves"):
        plot_tree(model)
    with pytest.raises(ValueError, match="class_names has 1 names"):
        export_text(model, class_names=["one"])


def test_a_split_lists_only_the_categories_that_reach_it():
    X = pd.DataFrame({"home": np.repeat(["free", "own", "rent"], [30, 20, 10])})
    lines = export_text(RobustTreeClassifier(0).fit(X, X["home"])).splitlines()
    inner = [line for line in lines if line.startswith("|   |--- home")]
    assert len(inner) == 2
    assert all(" is " in line for line in inner)


def test_a_drawn_leaf_shows_its_share_of_the_weight():
    X, y = [[0]] * 30 + [[1]] * 10, [0] * 30 + [1] * 10
    for class_weight, expected in [(None, {"75.0%", "25.0%"}), ("balanced", {"50.0%"})]:
        ax = plot_tree(RobustTreeClassifier(class_weight=class_weight).fit(X, y))
        leaves = [text.get_text() for text in ax.texts if "class" in text.get_text()]
        assert {text.split()[2] for text in leaves} == expected
        assert not any("rows" in text for text in leaves)
