"""Kernels that bound a network over part of one row's region, by linear functions.

The method is CROWN (Zhang et al. 2018), with slopes and multipliers for split ReLUs found by
gradient ascent (Wang et al. 2021). Any slopes and multipliers give a valid bound.

Rounding is part of the model: each neuron's sum may be off by its `noise`, so a bound that weighs a
neuron by w gives up ``abs(w) * noise``.

``net`` is from `Layers.packed`. Neurons of all layers are numbered in one run. A ``node`` has a
column for each, and so has ``lines``: a line below and a line above its activation. A ``hull`` is
the first layer's reach: a base, plus one of ``corners[ends[t]:ends[t + 1]]`` from each track t.
"""

from typing import Any

import numpy as np

from skrobust._support import kernel

IDENTITY, RELU, TANH = range(3)
LOW, HIGH, ALPHA, BETA, SIGN = range(5)
SLOPE_BELOW, OFFSET_BELOW, SLOPE_ABOVE, OFFSET_ABOVE = range(4)
_ALPHA_STEP, _BETA_STEP = 0.15, 0.1
_ROUNDED_UP = 1 + 2.0**-50


@kernel
def weights_of(net: Any, layer: int) -> np.ndarray:
    """Return the weights into a layer after the first, with shape (n_out, n_in)."""
    weights, offsets, _, starts, _, _ = net
    shape = starts[layer + 1] - starts[layer], starts[layer] - starts[layer - 1]
    return weights[offsets[layer] : offsets[layer + 1]].reshape(shape)


@kernel
def is_unstable(node: np.ndarray, neuron: int) -> bool:
    return node[LOW, neuron] < 0 < node[HIGH, neuron]


@kernel
def _relax(net: Any, node: np.ndarray, lines: np.ndarray, layer: int) -> None:
    """Draw the lines of a hidden layer from its bounds."""
    _, _, _, starts, activation, (blur, _, _) = net
    for j in range(starts[layer], starts[layer + 1]):
        low, high = node[LOW, j], node[HIGH, j]
        slope_below, slope_above, below, above = 1.0, 1.0, 0.0, 0.0
        if activation == TANH:
            at_low, at_high = np.tanh(low), np.tanh(high)
            slope = min(max((at_high - at_low) / (high - low), 0.0), 1.0) if low < high else 0.0
            # tanh(z) - slope * z is extreme at an end, or where the two slopes agree.
            turn = np.arccosh(1 / np.sqrt(slope)) if slope > 0 else np.inf
            below, above = np.inf, -np.inf
            for z in (low, high, min(max(turn, low), high), min(max(-turn, low), high)):
                offset = np.tanh(z) - slope * z
                below, above = min(below, offset), max(above, offset)
            error = blur * (1 + slope * max(-low, high))
            slope_below, slope_above, below, above = slope, slope, below - error, above + error
        elif activation == RELU and high <= 0:
            slope_below = slope_above = 0.0
        elif activation == RELU and low < 0:
            slope_below = 1.0 if high > -low else 0.0
            slope_above = high / (high - low) * _ROUNDED_UP
            above = -low * slope_above
        lines[SLOPE_BELOW, j], lines[OFFSET_BELOW, j] = slope_below, below
        lines[SLOPE_ABOVE, j], lines[OFFSET_ABOVE, j] = slope_above, above


@kernel
def tighten(net: Any, hull: Any, noise: np.ndarray, node: np.ndarray, lines: np.ndarray) -> bool:
    """Narrow the bounds of the hidden neurons and draw their lines. False if the node is empty."""
    _, _, _, starts, activation, _ = net
    base, corners, ends = hull
    for layer in range(len(starts) - 2):
        loose = [
            j
            for j in range(starts[layer], starts[layer + 1])
            if activation == TANH or (activation == RELU and is_unstable(node, j))
        ]
        if layer == 0:
            for j in range(len(base)):
                low, high = base[j] - noise[j], base[j] + noise[j]
                for track in range(len(ends) - 1):
                    least = most = corners[ends[track], j]
                    for corner in range(ends[track] + 1, ends[track + 1]):
                        least, most = min(least, corners[corner, j]), max(most, corners[corner, j])
                    low, high = low + least, high + most
                node[LOW, j], node[HIGH, j] = max(node[LOW, j], low), min(node[HIGH, j], high)
        elif len(loose):
            floors = _floors(net, hull, noise, lines, layer, loose)
            for at, j in enumerate(loose):
                node[LOW, j] = max(node[LOW, j], floors[2 * at])
                node[HIGH, j] = min(node[HIGH, j], -floors[2 * at + 1])
        for j in range(starts[layer], starts[layer + 1]):
            if node[LOW, j] > node[HIGH, j]:
                return False
        _relax(net, node, lines, layer)
    return True


@kernel
def lesser_noise(net: Any, noise: np.ndarray, node: np.ndarray) -> np.ndarray:
    """Bound the model's rounding again, from the ReLUs' bounds over the whole region.

    `Layers.noise` knows only the weights, and so overrates it more with each layer.
    """
    _, _, biases, starts, _, (blur, precision, own_rounding) = net
    noise = noise.copy()
    for layer in range(1, len(starts) - 1):
        weights = weights_of(net, layer)
        n_terms = weights.shape[1]
        for j in range(starts[layer], starts[layer + 1]):
            size = abs(biases[j])
            for i in range(n_terms):
                size += abs(weights[j - starts[layer], i]) * max(
                    node[HIGH, starts[layer - 1] + i], 0
                )
            own = noise[j] * own_rounding / precision  # at least the proof's part of it
            noise[j] = min(noise[j], own + (n_terms + 4) * precision * size + blur)
    return noise


@kernel
def _floors(
    net: Any, hull: Any, noise: np.ndarray, lines: np.ndarray, top: int, neurons: list[int]
) -> np.ndarray:
    """Return lower bounds on z and on -z, in turn, for some `neurons` of the layer `top`."""
    _, _, biases, starts, _, _ = net
    base, corners, ends = hull
    incoming = weights_of(net, top)
    # One column for each bound, so that the inner loops are vectorised.
    factors, floors = np.empty((incoming.shape[1], 2 * len(neurons))), np.empty(2 * len(neurons))
    for at, j in enumerate(neurons):
        floors[2 * at], floors[2 * at + 1] = biases[j] - noise[j], -biases[j] - noise[j]
        for i in range(len(factors)):
            factors[i, 2 * at] = incoming[j - starts[top], i]
            factors[i, 2 * at + 1] = -incoming[j - starts[top], i]
    for layer in range(top - 1, -1, -1):
        for i in range(len(factors)):
            j = starts[layer] + i
            slope_below, below = lines[SLOPE_BELOW, j], lines[OFFSET_BELOW, j]
            slope_above, above = lines[SLOPE_ABOVE, j], lines[OFFSET_ABOVE, j]
            constant, error, row = biases[j] if layer else base[j], noise[j], factors[i]
            for at in range(len(floors)):
                plus, minus = max(row[at], 0.0), min(row[at], 0.0)
                factor = plus * slope_below + minus * slope_above
                floors[at] += plus * below + minus * above + factor * constant - abs(factor) * error
                row[at] = factor
        if layer:
            factors = np.dot(weights_of(net, layer).T, factors)
    if len(corners):
        scores = np.dot(corners, factors)
        for track in range(len(ends) - 1):
            for at in range(len(floors)):
                least = scores[ends[track], at]
                for corner in range(ends[track] + 1, ends[track + 1]):
                    least = min(least, scores[corner, at])
                floors[at] += least
    return floors


@kernel
def _line(node: np.ndarray, lines: np.ndarray, relu: bool, j: int, pull: float) -> Any:
    """Return the slope and offset that bound ``pull * activation`` from below."""
    if pull < 0:
        return lines[SLOPE_ABOVE, j], lines[OFFSET_ABOVE, j]
    if relu and is_unstable(node, j):
        return node[ALPHA, j], 0.0
    return lines[SLOPE_BELOW, j], lines[OFFSET_BELOW, j]


@kernel
def margin_floor(
    net: Any,
    hull: Any,
    noise: np.ndarray,
    node: np.ndarray,
    lines: np.ndarray,
    pulls: np.ndarray,
    chosen: np.ndarray,
) -> tuple[float, float]:
    """Return a lower bound on the margin, and how much of it rounding took.

    The margin weighs the outputs by the last `pulls`; the weights on the hidden activations are
    written before them. `chosen` gets each track's worst corner.
    """
    _, _, biases, starts, activation, _ = net
    base, corners, ends = hull
    floor = rounding = 0.0
    top = len(starts) - 2
    factors = pulls[starts[top] :].copy()
    for layer in range(top, -1, -1):
        for i in range(len(factors)):
            j = starts[layer] + i
            if layer < top:
                pulls[j] = factors[i]
                slope, offset = _line(node, lines, activation == RELU, j, pulls[j])
                floor += pulls[j] * offset
                factors[i] = pulls[j] * slope - node[BETA, j] * node[SIGN, j]
            floor += factors[i] * (biases[j] if layer else base[j])
            rounding += abs(factors[i]) * noise[j]
        if layer:
            factors = np.dot(factors, weights_of(net, layer))
    if len(corners):
        scores = np.dot(corners, factors)
        for track in range(len(ends) - 1):
            best = ends[track]
            for corner in range(best + 1, ends[track + 1]):
                best = corner if scores[corner] < scores[best] else best
            chosen[track] = best
            floor += scores[best]
    return floor - rounding, rounding


@kernel
def ascend(
    net: Any,
    hull: Any,
    node: np.ndarray,
    lines: np.ndarray,
    pulls: np.ndarray,
    chosen: np.ndarray,
    moments: np.ndarray,
    rate: float,
) -> None:
    """Step the slopes and multipliers of the last `margin_floor` uphill, as RMSprop does."""
    _, _, biases, starts, _, _ = net
    base, corners, ends = hull
    sums = base.copy()
    for track in range(len(ends) - 1):
        for j in range(len(sums)):
            sums[j] += corners[chosen[track], j]
    for layer in range(len(starts) - 2):
        if layer:
            sums = np.dot(weights_of(net, layer), sums)
        typical = 0.0
        for j in range(starts[layer], starts[layer + 1]):
            typical += abs(pulls[j]) / len(sums)
        for i in range(len(sums)):
            j = starts[layer] + i
            z = sums[i] + biases[j] if layer else sums[i]
            slope, offset = _line(node, lines, True, j, pulls[j])
            sums[i] = slope * z + offset
            if node[SIGN, j] == 0 and not (pulls[j] > 0 and is_unstable(node, j)):
                continue
            moments[0, j] += 1
            moments[1, j] += z * z
            step = rate * z / (np.sqrt(moments[1, j] / moments[0, j]) + 1e-300)
            if node[SIGN, j] == 0:
                node[ALPHA, j] = min(max(node[ALPHA, j] + _ALPHA_STEP * step, 0.0), 1.0)
            else:
                change = _BETA_STEP * step * node[SIGN, j] * (typical + abs(pulls[j]))
                node[BETA, j] = max(node[BETA, j] - change, 0.0)
