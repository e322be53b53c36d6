"""A fitted network's dense layers, in the arrays that the kernels read."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skrobust._victim import UnsupportedModelError, defined_by
from skrobust.certify._network._bounds import IDENTITY, RELU, TANH

_ACTIVATIONS = {"identity": IDENTITY, "relu": RELU, "tanh": TANH, "logistic": TANH}
_DOUBLE = float(np.finfo(np.float64).eps)


def is_network(estimator: Any) -> bool:
    """Tell whether this is one of our networks or scikit-learn's, with its own ``predict``."""
    return defined_by(estimator) in ("skrobust.BaseNetClassifier", "sklearn.MLPClassifier")


@dataclass(frozen=True, eq=False)
class Layers:
    """Weights of shape (n_in, n_out) and biases, in float64, with one output for each class.

    `columns` turn features into inputs; they are None where the features are the inputs.
    `precision` is that of the model's own arithmetic.
    """

    columns: tuple[Any, ...] | None
    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: int
    precision: float

    @classmethod
    def of(cls, estimator: Any) -> Self:
        if hasattr(estimator, "_freeze"):
            network = estimator._freeze()
            return cls(network.columns, [*network.weights], [*network.biases], RELU, _DOUBLE)
        if estimator.out_activation_ != "softmax" and estimator.n_outputs_ > 1:
            raise UnsupportedModelError("This MLPClassifier gives several labels to a row")
        weights = [np.array(weight, dtype=np.float64) for weight in estimator.coefs_]
        biases = [np.array(bias, dtype=np.float64) for bias in estimator.intercepts_]
        if estimator.activation == "logistic":  # which is 1/2 + tanh(z/2)/2
            for depth in range(len(weights) - 1):
                weights[depth], biases[depth] = weights[depth] / 2, biases[depth] / 2
                weights[depth + 1] /= 2
                biases[depth + 1] += weights[depth + 1].sum(axis=0)
        if len(estimator.classes_) == 2:  # the one output is the second class's lead
            weights[-1] = np.pad(weights[-1], [(0, 0), (1, 0)])
            biases[-1] = np.pad(biases[-1], (1, 0))
        precision = float(np.finfo(estimator.coefs_[0].dtype).eps)
        return cls(None, weights, biases, _ACTIVATIONS[estimator.activation], precision)

    def cuts(self, feature: int) -> np.ndarray:
        """Return the values of a feature after which its inputs jump."""
        return np.empty(0) if self.columns is None else self.columns[feature].cuts

    def encode(self, features: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the inputs for `values`, which have a column for each of `features`."""
        if self.columns is None:
            return values
        pairs = zip(features, values.T, strict=True)
        return np.hstack([self.columns[feature].encode(cells) for feature, cells in pairs])

    def first_weights(self, features: np.ndarray) -> np.ndarray:
        """Return the first layer's weights on the inputs of some features."""
        if self.columns is None:
            return self.weights[0][features]
        return self.weights[0][np.isin(self._owners, features)]

    @cached_property
    def _owners(self) -> np.ndarray:
        """The feature behind each input."""
        widths = [column.width for column in self.columns or ()]
        return np.repeat(range(len(widths)), widths)

    def packed(self) -> tuple[Any, ...]:
        """Return the `net` of the kernels. The first layer is left to the callers."""
        later = [weight.T.ravel() for weight in self.weights[1:]]
        starts = np.cumsum([0, *map(len, self.biases)])
        offsets = np.cumsum([0, 0, *map(len, later)])
        weights = np.concatenate([np.empty(0), *later])
        errors = self.blur, self.precision, self._own_rounding
        return weights, offsets, np.concatenate(self.biases), starts, self.activation, errors

    @property
    def blur(self) -> float:
        """A bound on the error of a smooth activation, or of the softmax that ranks the classes."""
        return 8 * self.precision + self._own_rounding

    def noise(self, first_sizes: np.ndarray) -> np.ndarray:
        """Bound the rounding in each neuron's sum: the model's, in any order, and the proof's.

        `first_sizes` bound the sums of the absolute terms in the first layer, for some rows.
        """
        sizes = first_sizes
        noise: list[np.ndarray] = []
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            if depth:
                # 2, not 1, since the logistic function's half went into the bias.
                signal = np.full_like(sizes, 2) if self.activation == TANH else sizes + noise[-1]
                sizes = signal @ np.abs(weight) + np.abs(bias)
            share = (len(weight) + 4) * self.precision + self._own_rounding
            noise.append(share * sizes + self.precision**2)  # the last term covers underflow
        noise[-1] += self.blur
        return np.hstack(noise)

    @property
    def _own_rounding(self) -> float:
        """No sum in a bound has more terms than there are inputs and neurons, twice over."""
        return 8 * (len(self.weights[0]) + sum(map(len, self.biases)) + 16) * _DOUBLE
