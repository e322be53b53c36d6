"""One training batch through a codebook. In torch, its many small steps cost more than the rest."""

import numpy as np

from skrobust._support import kernel


@kernel
def search_batch(
    units: np.ndarray, codebook: np.ndarray, power_series: bool
) -> tuple[np.ndarray, float, np.ndarray]:
    """Return the bins of `units`, of shape (n_columns, n_rows), the codebook loss and its gradient.

    The cells are from 0 to 1, or NaN, which gets bin 0 and no loss.
    """
    n_columns, n_rows = units.shape
    n_codebooks, n_bins, length = codebook.shape
    bins, gradient = np.zeros(units.shape, np.int32), np.zeros_like(codebook)
    vectors = np.empty((length, n_rows), units.dtype)
    distances, least = np.empty(n_rows, units.dtype), np.empty(n_rows, units.dtype)
    loss = 0.0
    for column in range(n_columns):
        cells, found, book = units[column], bins[column], column % n_codebooks
        for place in range(length):
            for row in range(n_rows):
                vectors[place, row] = cells[row]
            if power_series and place:
                for row in range(n_rows):
                    vectors[place, row] += cells[row] * vectors[place - 1, row]
        least[:] = np.inf
        for code in range(n_bins):
            distances[:] = 0
            for place in range(length):
                entry = codebook[book, code, place]
                for row in range(n_rows):
                    distances[row] += (vectors[place, row] - entry) ** 2
            for row in range(n_rows):
                is_nearer = distances[row] < least[row]
                found[row] = code if is_nearer else found[row]
                least[row] = distances[row] if is_nearer else least[row]
        for row in range(n_rows):
            if least[row] < np.inf:
                loss += least[row]
                code = found[row]
                for place in range(length):
                    gradient[book, code, place] += codebook[book, code, place] - vectors[place, row]
    gradient *= 2 / n_rows
    return bins, loss / n_rows, gradient
