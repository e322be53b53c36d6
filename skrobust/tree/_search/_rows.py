"""Binned training rows, in the layouts that the kernels read."""

from typing import NamedTuple

import numpy as np

from skrobust._learning import transposed

WORD = 64


class BinnedRows(NamedTuple):
    """Rows padded with weightless ones to whole 64-bit words. A set of rows is a bitset.

    A row can go left at cut ``k`` of a column if ``lowest <= k``, and right if ``highest > k``.

    Attributes
    ----------
    lowest, clean, highest : ndarray of uint8 of shape (n_columns, n_rows)
    lowest_by_row, highest_by_row : ndarray of uint8 of shape (n_rows, n_columns)
        The same bins, for histograms over few rows and many columns.
    n_cuts : ndarray of shape (n_columns,)
    labels, weights : ndarray of int32 of shape (n_rows,)
    others : ndarray of shape (n_classes, n_words)
        The rows that a leaf of each class gets wrong.
    weight_bits : ndarray of shape (n_bits, n_words)
        The weights in binary, so that the weight of a set is a few population counts.
    """

    lowest: np.ndarray
    clean: np.ndarray
    highest: np.ndarray
    lowest_by_row: np.ndarray
    highest_by_row: np.ndarray
    n_cuts: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    others: np.ndarray
    weight_bits: np.ndarray


def padded(array: np.ndarray) -> np.ndarray:
    """Return `array` contiguous, with zeros added to make its last axis whole words."""
    missing = -array.shape[-1] % WORD
    if missing == 0:
        return np.ascontiguousarray(array)
    result = np.zeros((*array.shape[:-1], array.shape[-1] + missing), array.dtype)
    result[..., :-missing] = array
    return result


def to_bits(mask: np.ndarray) -> np.ndarray:
    return np.packbits(mask, axis=-1, bitorder="little").view(np.uint64)


def from_bits(bits: np.ndarray) -> np.ndarray:
    return np.unpackbits(bits.view(np.uint8), axis=-1, bitorder="little").view(bool)


def weights_of(sets: np.ndarray, rows: BinnedRows) -> np.ndarray:
    """Return the total weight of each set of rows, along the last axis."""
    counts = np.bitwise_count(sets[..., None, :] & rows.weight_bits).sum(axis=-1, dtype=np.int64)
    return counts @ (1 << np.arange(len(rows.weight_bits)))


def make_rows(
    bins: np.ndarray, n_cuts: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_classes: int
) -> BinnedRows:
    """Lay out the lowest, clean and highest `bins`, of shape (3, n_columns, n_rows)."""
    lowest, clean, highest = padded(bins)
    labels, weights = padded(labels.astype(np.int32)), padded(weights.astype(np.int32))
    others = to_bits(labels != np.arange(n_classes)[:, None])
    by_row = transposed(lowest), transposed(highest)
    return BinnedRows(
        lowest, clean, highest, *by_row, n_cuts, labels, weights, others, _binary(weights)
    )


def take_rows(rows: BinnedRows, index: np.ndarray) -> BinnedRows:
    bins = np.stack([side.take(index, axis=1) for side in rows[:3]])
    return make_rows(bins, rows.n_cuts, rows.labels[index], rows.weights[index], len(rows.others))


def placed_at(rows: BinnedRows, bins: np.ndarray) -> BinnedRows:
    """Return the same rows at the points `bins`, with no room to move."""
    by_row = transposed(bins)
    return BinnedRows(bins, bins, bins, by_row, by_row, *rows[5:])


def reweighted(rows: BinnedRows, weights: np.ndarray) -> BinnedRows:
    weights = padded(weights.astype(np.int32))
    return rows._replace(weights=weights, weight_bits=_binary(weights))


def _binary(weights: np.ndarray) -> np.ndarray:
    places = np.arange(max(int(weights.max()).bit_length(), 1), dtype=np.int32)
    return to_bits((weights >> places[:, None] & 1).astype(bool))
