"""A fitted network as plain NumPy arrays: what ``predict`` computes, and what proofs are about.

Every estimator of this package subclasses ``_base.BaseNetClassifier`` and has:

``model._freeze() -> FrozenNetwork``
    The network with its stored cut-points. ``model.predict(X)`` is
    ``model.classes_[network.logits(network.schema.encode(X)).argmax(axis=1)]`` and
    ``predict_proba`` is the softmax of those logits, unless a D2 model re-bins the call.

``model._pinned(X) -> model``
    A model that never re-bins, with the cut-points that ``model.predict(X)`` would use: the
    attacker owns one row, not the batch. Only D2 makes a copy; the others return themselves.
    Attacks and proofs call ``pinned = model._pinned(X_clean)`` once, and from then on use only
    ``pinned._freeze()`` and ``pinned.predict``.

All arithmetic is float64. A row's logits depend on that row alone, except that BLAS may order a sum
differently in batches of different shapes: a proof must hold for any order of summation.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from skrobust._support import stored_as
from skrobust._table import Schema

_CHUNK_CELLS = 1 << 20


@stored_as("neural_network.Column")
@dataclass(frozen=True, eq=False)
class Column:
    """How one encoded cell becomes `width` inputs of the first layer.

    The cut-points split the line into pieces. Piece ``p`` holds ``cuts[p - 1] < x <= cuts[p]``, so
    its least float is ``nextafter(cuts[p - 1], inf)``. A cell in piece ``p`` gives::

        codes[p] + slopes[p] * ((x - offset) / scale)    where linear[p]
        codes[p]                                         elsewhere

    - A scaled number is one linear piece.
    - A binned number has no linear piece. Two pieces may have the same code, as when a D1 cell is
      not one interval, and codes need not be monotone.
    - D2A3N has pieces of both kinds.
    - A categorical column has cuts at 0.5, 1.5, ..., so category ``c`` is piece ``c``.

    Attributes
    ----------
    cuts : ndarray of shape (n_pieces - 1,)
        Finite, strictly increasing, in the user's units.
    codes : ndarray of shape (n_pieces, width)
    linear : ndarray of bool, of shape (n_pieces,)
    slopes : ndarray of shape (n_pieces, width)
        The derivative of the inputs by ``(x - offset) / scale``: the true one in a linear piece,
        the straight-through one in a bin, and zero for a category.
    missing : ndarray of shape (width,)
        The inputs for NaN: a missing cell, or a category that training did not see.
    offset, scale : float
        `scale` is positive.
    """

    cuts: np.ndarray
    codes: np.ndarray
    linear: np.ndarray
    slopes: np.ndarray
    missing: np.ndarray
    offset: float = 0.0
    scale: float = 1.0

    @property
    def width(self) -> int:
        return self.codes.shape[1]

    def piece(self, cells: np.ndarray) -> np.ndarray:
        """Return the piece of each cell. It is meaningless (the last) for NaN."""
        return np.searchsorted(self.cuts, cells)

    def encode(self, cells: np.ndarray) -> np.ndarray:
        """Return the inputs for a vector of cells, of shape (n_cells, width)."""
        pieces = self.piece(cells)
        inputs = self.codes.take(pieces, axis=0)
        if self.linear.any():
            scaled = np.where(self.linear[pieces], (cells - self.offset) / self.scale, 0.0)
            inputs += self.slopes.take(pieces, axis=0) * scaled[:, None]
        inputs[np.isnan(cells)] = self.missing
        return inputs

    def derivative(self, cells: np.ndarray, straight_through: bool = True) -> np.ndarray:
        """Return the derivative of `encode` by the cell, in the user's units; zero for NaN.

        Without `straight_through` it is the true, masked one: zero inside a bin.
        """
        pieces = self.piece(cells)
        passes = ~np.isnan(cells) & (self.linear[pieces] | straight_through)
        return self.slopes.take(pieces, axis=0) * (passes / self.scale)[:, None]

    def bounds(self, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the least and greatest of each input over the cells from `lower` to `upper`.

        Both are attained, rounding included, since each piece is monotone in floating point too.
        """
        at_lower, at_upper = self.encode(lower), self.encode(upper)
        least, greatest = np.minimum(at_lower, at_upper), np.maximum(at_lower, at_upper)
        below, above = self.encode(self.cuts), self.encode(np.nextafter(self.cuts, np.inf))
        for index, cut in enumerate(self.cuts):
            rows = np.flatnonzero((lower <= cut) & (cut < upper))
            least[rows] = np.minimum(least[rows], np.minimum(below[index], above[index]))
            greatest[rows] = np.maximum(greatest[rows], np.maximum(below[index], above[index]))
        return least, greatest


def spans(columns: tuple[Column, ...]) -> list[slice]:
    """Return where each column's inputs lie among those of the first layer."""
    ends = np.cumsum([0, *(column.width for column in columns)]).tolist()
    return [slice(start, stop) for start, stop in pairwise(ends)]


def encode(columns: tuple[Column, ...], values: np.ndarray) -> np.ndarray:
    """Return the first layer's inputs for encoded rows: those of each column, side by side."""
    return np.hstack([column.encode(values[:, index]) for index, column in enumerate(columns)])


@stored_as("neural_network.FrozenNetwork")
@dataclass(frozen=True, eq=False)
class FrozenNetwork:
    """One `Column` per column of `schema`, then dense layers with a ReLU between each two.

    Attributes
    ----------
    schema : Schema
        Rows are ``schema.encode(X)``: categories are codes in the model's own order.
    columns : tuple of Column
    weights : tuple of ndarray of shape (n_in, n_out)
        As scikit-learn's ``coefs_``: a layer is ``inputs @ weights[i] + biases[i]``. There may be
        just one. The last has one output per class, also for two classes.
    biases : tuple of ndarray of shape (n_out,)
    """

    schema: Schema
    columns: tuple[Column, ...]
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    @property
    def spans(self) -> list[slice]:
        """Per column, its rows of ``weights[0]``."""
        return spans(self.columns)

    def inputs(self, values: np.ndarray) -> np.ndarray:
        """Return the first layer's inputs for encoded rows."""
        return encode(self.columns, values)

    def dense(self, inputs: np.ndarray) -> np.ndarray:
        """Return the logits for first-layer inputs."""
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            inputs = (np.maximum(inputs, 0, out=inputs) if depth else inputs) @ weight
            inputs += bias
        return inputs

    def logits(self, values: np.ndarray) -> np.ndarray:
        """Return the logits of encoded rows, in chunks. The first greatest is the prediction."""
        widest = max(max(weight.shape) for weight in self.weights)
        step = max(256, _CHUNK_CELLS // widest)
        logits = np.empty((len(values), len(self.biases[-1])))
        for start in range(0, len(values), step):
            logits[start : start + step] = self.dense(self.inputs(values[start : start + step]))
        return logits
