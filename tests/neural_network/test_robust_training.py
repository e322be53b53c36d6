import numpy as np
import pandas as pd
import pytest
import torch
from torch.nn.functional import cross_entropy

from skrobust import ThreatModel
from skrobust._table import Table
from skrobust.certify import certify
from skrobust.neural_network import NetClassifier
from skrobust.neural_network._training._adversary import IntervalBounds, ProjectedGradient
from skrobust.neural_network._training._batches import Rows
from skrobust.threat import Absolute, AnyOf, Region, Relative, resolve

CPU = torch.device("cpu")
THREAT = ThreatModel(
    0.1,
    attacked_classes=["bad"],
    features={
        "amount": Relative(0.3, 0),
        "months": Absolute(6, integer=True),
        "purpose": AnyOf(["car", "home"]),
        "region": AnyOf(),
    },
)


def one_batch(model, X, y):
    """Return the region of the rows, and the rows as training would see them."""
    table, rng = Table.of(X), np.random.default_rng(0)
    region = Region(resolve(THREAT, table), table.values, np.asarray(y == "bad"))
    labels = np.searchsorted(model.classes_, y)
    rows = Rows(model._freeze().columns, table.values, labels, np.ones(len(y)), region, None, rng)
    return region, *next(rows.batches(np.arange(len(y)), len(y), CPU, None))


def losses(logits, labels):
    return cross_entropy(torch.as_tensor(logits).float(), labels, reduction="none").detach()


@pytest.mark.parametrize("hidden", [(), (8, 8)])
def test_the_certified_loss_bounds_that_of_reachable_rows(kind, loans, hidden):
    model = kind(hidden, max_epochs=2, random_state=0).fit(*loans)
    (region, batch, labels), frozen = one_batch(model, *loans), model._freeze()
    adversary = IntervalBounds(frozen.columns, region.budget, CPU)
    bound = losses(adversary.logits(model.net_.module_, batch, labels, 1.0), labels)
    rng = np.random.default_rng(0)
    for _ in range(20):
        corners = region.at(rng.random(region.values.shape).round())
        for points in (corners, region.sample(rng)):
            assert (losses(frozen.logits(points), labels) <= bound + 1e-4).all()
    clean = losses(frozen.logits(region.values), labels)
    assert torch.allclose(bound[~region.attacked], clean[~region.attacked], atol=1e-4)


def test_pgd_finds_the_worst_row_of_a_linear_network(loans):
    model = NetClassifier((), max_epochs=2, random_state=0).fit(*loans)
    (region, batch, labels), frozen = one_batch(model, *loans), model._freeze()
    rng = np.random.default_rng(0)
    adversary = ProjectedGradient(frozen.columns, region.budget, CPU, 5, rng)
    found = losses(adversary.logits(model.net_.module_, batch, labels, 1.0), labels)
    worst = torch.zeros(len(labels))
    for _ in range(600):
        shares = rng.random(6)
        shares[:3] = shares[:3].round()  # the numeric columns
        worst = worst.maximum(losses(frozen.logits(region.at(shares)), labels))
    assert torch.allclose(found, worst, atol=1e-4)


@pytest.mark.parametrize("training", ["pgd", "certified"])
def test_training_gives_up_the_columns_that_the_attacker_owns(kind, training):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=300)

    def table(claim):
        solid = y + np.random.default_rng(1).normal(0, 0.35, len(y))
        return pd.DataFrame({"word": np.array(["no", "yes"])[claim], "sum": claim, "solid": solid})

    threat = ThreatModel(0, features={"word": AnyOf(), "sum": Absolute(1)})
    model = kind((16,), threat=threat, max_epochs=15, learning_rate=0.03, random_state=0)
    assert model.set_params(training="standard").fit(table(y), y).score(table(1 - y), y) < 0.3
    assert model.set_params(training=training).fit(table(y), y).score(table(1 - y), y) > 0.8


def test_a_rule_that_does_not_suit_its_column_is_named(loans):
    threat = ThreatModel(features={"purpose": Absolute(1)})
    with pytest.raises(ValueError, match="'purpose'"):
        NetClassifier(training="certified", threat=threat).fit(*loans)


def test_certified_training_raises_the_proven_training_accuracy(kind, loans):
    model = kind((16,), threat=THREAT, max_epochs=10, learning_rate=0.03, random_state=0)
    (X, y), proven = loans, {}
    for training in ("standard", "certified"):
        model.set_params(training=training).fit(X, y)
        proven[training] = certify(model, X, y, THREAT, reference=X).lower
    assert proven["certified"] > proven["standard"] + 0.03
