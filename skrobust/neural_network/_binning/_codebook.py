"""D1's codebooks, of shape (n_columns or 1, n_bins, code_length), over cells scaled to [0, 1]."""

import numpy as np
import torch
from torch import Tensor

from skrobust._support import check_choice, check_number

SKETCH_LEVELS = (np.arange(512) + 0.5) / 512
_MAX_ROUNDS = 30


def check_search(search: str, code_length: int) -> None:
    check_choice("search", search, ["tses", "des", "dcs"])
    check_number("code_length", code_length, low=1, high=100, integer=True)


def expand(units: Tensor, search: str, length: int) -> Tensor:
    """Turn cells of shape (n_columns, n) into vectors, of shape (n_columns, length, n)."""
    copies = units.clamp(0, 1)[:, None].expand(-1, length, -1)
    return copies.cumprod(dim=1).cumsum(dim=1) if search == "tses" else copies


def nearest(vectors: Tensor, codebook: Tensor) -> tuple[Tensor, Tensor]:
    """Return, per vector, its squared distance to the nearest code less its own, and that code."""
    codes = codebook.expand(len(vectors), -1, -1)
    scores = torch.baddbmm((codes * codes).sum(dim=2, keepdim=True), codes, vectors, alpha=-2)
    return scores.min(dim=1)


def starting_codebook(units: np.ndarray, n_bins: int, search: str, length: int) -> Tensor:
    """Put the codes at quantiles of each row of `units`: in order, distinct, and near the data."""
    levels = (np.arange(n_bins) + 0.5) / n_bins
    points = np.empty((len(units), n_bins))
    for index, cells in enumerate(units):
        cells = cells[~np.isnan(cells)].clip(0, 1)
        points[index] = np.quantile(cells, levels) if len(cells) else levels
        if not np.diff(points[index]).all():
            points[index] = np.quantile(np.unique(np.r_[0, cells, 1]), levels)
    return expand(torch.from_numpy(points), search, length).transpose(1, 2).contiguous()


def descend(units: np.ndarray, codebook: Tensor, search: str) -> Tensor:
    """Lower the codebook loss on `units` by exact steps: a code moves to its vectors' mean."""
    vectors = expand(torch.from_numpy(units), search, codebook.shape[2])
    for _ in range(_MAX_ROUNDS):
        bins = nearest(vectors, codebook)[1][:, :, None]
        members = vectors.new_zeros(*units.shape, codebook.shape[1]).scatter_(2, bins, 1)
        counts = members.sum(dim=1)[:, :, None]
        moved = torch.where(counts > 0, (vectors @ members).transpose(1, 2) / counts, codebook)
        if torch.equal(moved, codebook):
            break
        codebook = moved
    return codebook


def cells_of(
    codebook: Tensor, search: str, sketch: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return, per codebook, where the nearest code changes, and the code of each interval.

    A code may own several intervals. One that lies between two neighbours of the probe (a fine grid
    and the data's `sketch`) joins the interval after it.
    """
    grid = np.tile(np.linspace(0, 1, 513), (len(codebook), 1))
    probe = np.sort(np.hstack([grid, sketch]), axis=1)

    def search_in(codes: Tensor, units: np.ndarray) -> np.ndarray:
        return nearest(expand(torch.from_numpy(units), search, codes.shape[2]), codes)[1].numpy()

    bins = search_in(codebook, probe)
    owners, places = np.nonzero(np.diff(bins, axis=1))
    low, high, codes = probe[owners, places], probe[owners, places + 1], codebook[owners]
    for _ in range(40):
        middle = (low + high) / 2
        stays = search_in(codes, middle[:, None])[:, 0] == bins[owners, places]
        low, high = np.where(stays, middle, low), np.where(stays, high, middle)
    return [
        (low[owners == index], np.r_[bins[index, places[owners == index]], bins[index, -1]])
        for index in range(len(codebook))
    ]
