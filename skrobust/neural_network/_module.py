"""The torch module that the estimators train."""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skrobust.neural_network._layers import D1Layer, D2Layer


class BatchBinning(nn.Module):
    """Bins each batch with a D-layer, and writes the codes over those of the stored cut-points."""

    table: Tensor
    positions: Tensor

    def __init__(self, layer: D1Layer | D2Layer, table: np.ndarray, positions: np.ndarray) -> None:
        super().__init__()
        self.layer = layer
        self.register_buffer("table", torch.from_numpy(table).float())
        self.register_buffer("positions", torch.from_numpy(positions).long())

    def forward(self, inputs: Tensor, cells: Tensor) -> tuple[Tensor, Tensor | None]:
        """Return the new inputs, and the layer's own loss if it has one."""
        if isinstance(self.layer, D1Layer):
            bins, loss = self.layer._bins_and_loss(cells)
        else:
            bins, loss = self.layer._bins(cells), None
        codes, stored = self.table[bins], inputs[:, self.positions]
        codes = torch.where(cells.isnan()[:, :, None], stored.view(codes.shape), codes)
        return inputs.index_copy(1, self.positions, codes.flatten(1)), loss


class Network(nn.Module):
    """Dense layers with ReLUs between them, initialised without torch's global generator."""

    def __init__(
        self, sizes: list[int], rng: np.random.Generator, binning: BatchBinning | None
    ) -> None:
        super().__init__()
        self.binning = binning
        self.layers: Any = nn.ModuleList()
        for n_in, n_out in pairwise(sizes):
            layer = nn.Linear(n_in, n_out, device="meta")
            limit = np.sqrt(3 / n_in)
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
