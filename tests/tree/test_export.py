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
