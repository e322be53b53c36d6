"""The torch module that the estimators train."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skrobust._support import stored_as
from skrobust.neural_network._training._dynamic import BatchBinning


@stored_as("neural_network.Network")
class Network(nn.Module):
    """Dense layers with ReLUs between them, initialised without torch's global generator."""

    def __init__(
        self,
        sizes: list[int],
        rng: np.random.Generator,
        binning: BatchBinning | None,
        gain: float = 1.0,
    ) -> None:
        super().__init__()
        self.binning = binning
        self.layers: Any = nn.ModuleList()
        for n_in, n_out in pairwise(sizes):
            layer = nn.Linear(n_in, n_out, device="meta")
            limit = gain * np.sqrt(3 / n_in)
            weight, bias = rng.uniform(-limit, limit, (n_out, n_in)), np.zeros(n_out)
            layer.weight = nn.Parameter(torch.from_numpy(weight).float())
            layer.bias = nn.Parameter(torch.from_numpy(bias).float())
            self.layers.append(layer)

    def forward(self, inputs: Tensor, **_: Tensor) -> Tensor:
        """Return the logits for first-layer inputs. The rest of a batch is ignored."""
        for depth, layer in enumerate(self.layers):
            inputs = layer(inputs.relu() if depth else inputs)
        return inputs

    def arrays(self) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Return float64 weights, of shape (n_in, n_out), and biases."""
        weights = (layer.weight.detach().cpu().double().numpy().T.copy() for layer in self.layers)
        biases = (layer.bias.detach().cpu().double().numpy() for layer in self.layers)
        return tuple(weights), tuple(biases)
