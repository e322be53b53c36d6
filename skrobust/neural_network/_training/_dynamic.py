"""Bins that change from one training batch to the next, as in the D-Layers paper.

These give what `D1Layer` and `D2Layer` give, but sooner: training needs no gradient by the cells.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from skrobust._support import stored_as
from skrobust.neural_network._binning._codebook_kernel import search_batch
from skrobust.neural_network._binning._cuts import even_shares, strategy_cuts


class BatchBinning(nn.Module):
    """Writes rows of `table` over the first-layer inputs at `positions`, one row per cell."""

    def __init__(self, table: np.ndarray, positions: np.ndarray) -> None:
        super().__init__()
        self.table = table.astype(np.float32)
        self.positions = positions

    def prepare(self, block: dict[str, Tensor], sizes: list[int]) -> None:
        """Do, in place, whatever can be done for many batches at once."""

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        """Return the batch's inputs, and the bins' own loss if they have one."""
        return batch["inputs"], None

    def _write(self, inputs: np.ndarray, cells: np.ndarray, bins: np.ndarray) -> None:
        codes, missing = self.table.take(bins, axis=0), np.isnan(cells)
        if missing.any():
            codes[missing] = inputs[:, self.positions].reshape(codes.shape)[missing]
        everywhere = len(self.positions) == inputs.shape[1]
        inputs[:, slice(None) if everywhere else self.positions] = codes.reshape(len(inputs), -1)


@stored_as("neural_network.BatchCuts")
class BatchCuts(BatchBinning):
    """D2: each batch has cut-points of its own."""

    def __init__(self, table: np.ndarray, positions: np.ndarray, strategy: str) -> None:
        super().__init__(table, positions)
        self.strategy = strategy

    def prepare(self, block: dict[str, Tensor], sizes: list[int]) -> None:
        cells = block.pop("cells").numpy()
        filled = np.arange(max(sizes)) < np.array(sizes)[:, None]
        # One line per batch and column, padded with missing cells.
        lines = np.full((len(sizes), cells.shape[1], max(sizes)), np.nan)
        lines.transpose(0, 2, 1)[filled] = cells
        pooled = self.strategy == "pooled"
        samples = lines.reshape(len(sizes), -1) if pooled else lines.reshape(-1, max(sizes))
        strategy = "equal_frequency" if pooled else self.strategy
        bins = np.zeros(samples.shape, np.uint8)
        for cuts in strategy_cuts(samples.T, strategy, even_shares(len(self.table))).T:
            bins += samples > cuts[:, None]
        by_row = bins.reshape(lines.shape).transpose(0, 2, 1)[filled]
        self._write(block["inputs"].numpy(), cells, by_row)


@stored_as("neural_network.LearningCodebook")
class LearningCodebook(BatchBinning):
    """D1: the codebook is a parameter, which the network's optimizer moves."""

    def __init__(
        self, table: np.ndarray, positions: np.ndarray, codebook: np.ndarray, search: str
    ) -> None:
        super().__init__(table, positions)
        self.codebook = nn.Parameter(torch.from_numpy(codebook).float())
        self.search = search

    def forward(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor | None]:
        inputs, cells = (batch[name].numpy(force=True) for name in ("inputs", "cells"))
        bins, loss, gradient = search_batch(
            np.ascontiguousarray(cells.T), self.codebook.numpy(force=True), self.search == "tses"
        )
        self._write(inputs, cells, bins.T)
        device = self.codebook.device
        known = _KnownLoss.apply(self.codebook, loss, torch.from_numpy(gradient).to(device))
        return torch.from_numpy(inputs).to(device), known


class _KnownLoss(torch.autograd.Function):
    """A loss whose value and gradient were computed outside torch."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, loss: float, gradient: Tensor) -> Tensor:
        ctx.gradient = gradient
        return weights.new_full((), loss)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return ctx.gradient * outer, None, None
