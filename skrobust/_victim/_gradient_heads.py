"""Final estimators as differentiable functions of their features."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from skrobust._victim._linear import is_linear, linear_scores
from skrobust._victim._unwrap import defined_by

Backward = Callable[[np.ndarray], np.ndarray]

# Each activation, which may work in place, and its derivative in terms of its output.
_ACTIVATIONS: dict[str, tuple[Callable[..., Any], Callable[..., Any]]] = {
    "identity": (lambda z: z, lambda a: 1),
    "relu": (lambda z: np.maximum(z, 0, out=z), lambda a: a > 0),
    "tanh": (lambda z: np.tanh(z, out=z), lambda a: 1 - a * a),
    "logistic": (lambda z: expit(z, out=z), lambda a: a * (1 - a)),
}


class Head(Protocol):
    """Logits, one for each class, computed with a relative precision of `resolution`."""

    resolution: float

    def __call__(self, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        """Return the logits, and a function from weights on them to the inputs' gradient."""


class DenseHead:
    """Dense layers. By hand this beats autograd, which also builds a graph and wraps each array."""

    def __init__(
        self, weights: Sequence[Any], biases: Sequence[Any], activation: str, dtype: Any
    ) -> None:
        self._weights = [np.ascontiguousarray(weight, dtype=dtype) for weight in weights]
        self._biases = [np.asarray(bias, dtype=dtype) for bias in biases]
        if self._weights[-1].shape[1] == 1:  # the second class's lead over the first
            self._weights[-1] = np.pad(self._weights[-1], [(0, 0), (1, 0)])
            self._biases[-1] = np.pad(self._biases[-1], (1, 0))
        self._activate, self._slope = _ACTIVATIONS[activation]
        self._dtype, self.resolution = dtype, float(np.finfo(dtype).eps)

    def __call__(self, inputs: np.ndarray) -> tuple[np.ndarray, Backward]:
        signal, slopes = inputs.astype(self._dtype, copy=False), []
        for depth, (weight, bias) in enumerate(zip(self._weights, self._biases, strict=True)):
            if depth:
                signal = self._activate(signal)
                slopes.append(self._slope(signal))
            signal = signal @ weight
            signal += bias

        def backward(weights: np.ndarray) -> np.ndarray:
            gradient = weights.astype(self._dtype) @ self._weights[-1].T
            for weight, slope in zip(self._weights[-2::-1], slopes[::-1], strict=True):
                gradient *= slope
                gradient = gradient @ weight.T
            return gradient

        return signal.astype(np.float64), backward


class ColumnCodes:
    """The first step of our networks: each feature becomes one or more inputs of the head."""

    def __init__(self, network: Any, straight_through: bool) -> None:
        self._columns, self._spans = network.columns, network.spans
        self._straight_through = straight_through
        self.source = np.repeat(range(len(self._columns)), [c.width for c in self._columns])
        # Scaled numbers, the usual case, are encoded all at once.
        is_scaled = [not len(column.cuts) and column.linear[0] for column in self._columns]
        self._others = [index for index, scaled in enumerate(is_scaled) if not scaled]
        self._offsets = np.array([column.offset for column in self._columns])[self.source]
        self._rates = np.concatenate([c.slopes[0] / c.scale for c in self._columns])
        self._codes = np.concatenate([column.codes[0] for column in self._columns])
        self._missing = np.concatenate([column.missing for column in self._columns])

    def encode(self, features: np.ndarray) -> np.ndarray:
        cells = features if len(self.source) == features.shape[1] else features[:, self.source]
        inputs = (cells - self._offsets) * self._rates + self._codes
        np.copyto(inputs, self._missing, where=np.isnan(cells))
        for index in self._others:
            inputs[:, self._spans[index]] = self._columns[index].encode(features[:, index])
        return inputs

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """Return the derivative of each input by its feature."""
        if not self._others:
            return self._rates
        slopes = np.tile(self._rates, (len(features), 1))
        for index in self._others:
            slopes[:, self._spans[index]] = self._columns[index].derivative(
                features[:, index], self._straight_through
            )
        return slopes


def is_skorch(estimator: Any) -> bool:
    return defined_by(estimator, "initialize_module").startswith("skorch.")


def has_gradient(estimator: Any) -> bool:
    is_mlp = defined_by(estimator) == "sklearn.MLPClassifier"
    return hasattr(estimator, "_freeze") or is_skorch(estimator) or is_mlp or is_linear(estimator)


def head_of(estimator: Any, straight_through: bool) -> tuple[Head, ColumnCodes | None]:
    """Return the head of an estimator that `has_gradient`, and the codes before it."""
    if hasattr(estimator, "_freeze"):
        network = estimator._freeze()
        head = DenseHead(network.weights, network.biases, "relu", np.float32)
        return head, ColumnCodes(network, straight_through)
    if is_skorch(estimator):
        from skrobust.neural_network._skorch_gradient import SkorchHead  # loads torch

        return SkorchHead(estimator), None
    if is_linear(estimator):
        weights, offsets = linear_scores(estimator)
        return DenseHead([weights.T], [offsets], "identity", np.float64), None
    layers = estimator.coefs_
    return DenseHead(layers, estimator.intercepts_, estimator.activation, layers[0].dtype), None
