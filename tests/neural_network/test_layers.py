import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from skrobust.neural_network import D1Layer, D2Layer, ThermometerLayer
from skrobust.neural_network._training._dynamic import BatchCuts, LearningCodebook

SEARCHES = ["tses", "des", "dcs"]


def units(n_rows=100, n_columns=3):
    return torch.from_numpy(np.random.default_rng(0).random((n_rows, n_columns))).float()


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("search", SEARCHES)
def test_d1_picks_the_nearest_code_and_charges_its_distance(search, shared):
    x, layer = units(), D1Layer(3, search=search, shared_codebook=shared)
    bins, codebook = layer(x), layer.codebook.detach().double().numpy()
    powers = np.arange(1, codebook.shape[2] + 1)
    cells = x.double().numpy()[:, :, None]
    vectors = (cells**powers).cumsum(axis=2) if search == "tses" else cells + 0 * powers
    distances = ((vectors[:, :, None] - codebook) ** 2).sum(axis=3)
    assert_array_equal(bins, distances.argmin(axis=2))
    assert_allclose(layer.codebook_loss(x).item(), distances.min(axis=2).sum() / 100, rtol=1e-3)


def test_d1_codes_move_to_the_clusters():
    layer = D1Layer(1, n_bins=2, search="dcs")
    layer(units(n_columns=1))
    optimizer = torch.optim.SGD(layer.parameters(), 0.5)
    for _ in range(30):
        optimizer.zero_grad()
        layer.codebook_loss(torch.tensor([[0.0], [0.2], [0.9], [1.0]])).backward()
        optimizer.step()
    assert_allclose(layer.codebook.detach().ravel(), [0.1, 0.95], atol=1e-4)


@pytest.mark.parametrize("strategy", ["equal_frequency", "equal_width", "pooled"])
def test_d2_strategies(strategy):
    x = units().double() ** 2 * torch.tensor([1, 2, 3])
    cells = x.numpy()
    expected = {
        "equal_frequency": (rankdata(cells, axis=0) - 1) // 20,
        "equal_width": np.minimum((cells - cells.min(axis=0)) / np.ptp(cells, axis=0) * 5 // 1, 4),
        "pooled": (rankdata(cells).reshape(100, 3) - 1) // 60,
    }
    assert_array_equal(D2Layer(3, strategy=strategy)(x), expected[strategy])


def test_d2_tells_apart_what_float32_would_merge():
    x = units(1000).double() ** 8
    assert_array_equal(D2Layer(3, 10)(x**5 + x + 300), D2Layer(3, 10)(x))


def test_d2_keeps_ties_together_and_two_bins_in_a_mostly_zero_column():
    bins = D2Layer(1)(torch.tensor([[0.0]] * 97 + [[1.0], [2.0], [3.0]])).ravel()
    assert len(bins[:97].unique()) == 1
    assert bins[97:].min() > bins[0]


def test_d2_serves_single_rows_from_a_saved_state():
    x, layer, loaded = units(), D2Layer(3), D2Layer(3, test_bins="train").eval()
    with pytest.raises(RuntimeError, match="training mode"):
        loaded(x)
    bins = layer(x)
    loaded.load_state_dict(layer.state_dict())
    assert_array_equal(torch.cat([loaded(row[None]) for row in x]), bins)


@pytest.mark.parametrize(("make", "slope"), [(D1Layer, 1), (D2Layer, 1), (ThermometerLayer, 4)])
def test_gradients_pass_straight_through_and_gaps_stay(make, slope):
    x, layer = units().requires_grad_(), make(3, n_bins=5)
    layer(x).sum().backward()
    assert (x.grad == slope).all()
    gappy = units()
    gappy[0, 0] = torch.nan
    assert layer(gappy).isnan().sum() == slope
    with pytest.raises(ValueError, match=r"\(n_rows, 3\)"):
        layer(x[:, :2])


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("search", SEARCHES)
def test_the_estimators_codebook_step_is_the_layers(search, shared):
    x, layer = units(), D1Layer(3, search=search, shared_codebook=shared)
    x[::7, 1] = torch.nan
    bins, loss = layer(x), layer.codebook_loss(x)
    codebook = layer.codebook.detach().numpy().copy()
    fast = LearningCodebook(np.arange(5)[:, None], np.arange(3), codebook, search)
    inputs, fast_loss = fast({"inputs": torch.full_like(x, -1), "cells": x})
    (loss + fast_loss).backward()
    assert_array_equal(inputs, bins.nan_to_num(-1))
    assert_allclose(fast_loss.item(), loss.item(), rtol=1e-3)
    assert_allclose(fast.codebook.grad, layer.codebook.grad, atol=1e-5)


@pytest.mark.parametrize("strategy", ["equal_frequency", "equal_width", "pooled"])
def test_the_estimators_batch_cuts_are_the_layers(strategy):
    x, sizes = units().double().round(decimals=1), [33, 34, 33]
    x[::7, 1] = torch.nan
    block = {"inputs": torch.full((100, 4), -1.0), "cells": x}
    BatchCuts(np.arange(5)[:, None], np.arange(1, 4), strategy).prepare(block, sizes)
    expected = torch.cat([D2Layer(3, strategy=strategy)(batch) for batch in x.split(sizes)])
    assert_array_equal(block["inputs"][:, 1:], expected.nan_to_num(-1))
    assert (block["inputs"][:, 0] == -1).all()
