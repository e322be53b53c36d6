"""Kernels on single points of one row's region: the margin there, and a quick local attack.

A row's ``tracks`` are its clean first-layer sums, the `shifts` that each vertex adds to them, which
vertices are `joined` to the next, and where each track's vertices start. A point has a position on
each track: a vertex's number within it, a fraction on a segment, or `CLEAN`.
"""

from typing import Any

import numpy as np

from skrobust._support import kernel
from skrobust.certify._network._bounds import RELU, TANH, weights_of

CLEAN = -1.0


@kernel
def add_shift(tracks: Any, track: int, position: float, sums: np.ndarray) -> None:
    _, shifts, _, firsts = tracks
    if position == CLEAN:
        return
    vertex, share = firsts[track] + int(position), position - int(position)
    for j in range(len(sums)):
        sums[j] += (1 - share) * shifts[vertex, j]
    if share:
        for j in range(len(sums)):
            sums[j] += share * shifts[vertex + 1, j]


@kernel
def margin_at(net: Any, tracks: Any, point: np.ndarray, goal: Any, slopes: np.ndarray) -> float:
    """Return the lead of class ``goal[0]`` over ``goal[1]``, and write the activations' slopes."""
    _, _, biases, starts, activation, _ = net
    sums = tracks[0].copy()
    for track in range(len(point)):
        add_shift(tracks, track, point[track], sums)
    for layer in range(1, len(starts) - 1):
        for i in range(len(sums)):
            slope = 1.0
            if activation == TANH:
                sums[i] = np.tanh(sums[i])
                slope -= sums[i] ** 2
            elif activation == RELU and sums[i] < 0:
                sums[i] = slope = 0.0
            slopes[starts[layer - 1] + i] = slope
        sums = np.dot(weights_of(net, layer), sums)
        for i in range(len(sums)):
            sums[i] += biases[starts[layer] + i]
    return sums[goal[0]] - sums[goal[1]]


@kernel
def descend(net: Any, tracks: Any, point: np.ndarray, goal: Any, n_steps: int) -> float:
    """Move `point` downhill, by ever shorter steps on segments. Return the least margin met."""
    _, shifts, joined, firsts = tracks
    starts = net[3]
    slopes, trial = np.empty(starts[-1]), point.copy()
    least = margin_at(net, tracks, trial, goal, slopes)
    for step in range(n_steps):
        factors = np.zeros(starts[-1] - starts[-2])
        factors[goal[0]], factors[goal[1]] = 1.0, -1.0
        for layer in range(len(starts) - 2, 0, -1):
            factors = np.dot(factors, weights_of(net, layer))
            for i in range(len(factors)):
                factors[i] *= slopes[starts[layer - 1] + i]
        scores, stride = np.dot(shifts, factors), 2 / (2 + step)
        for track in range(len(trial)):
            first, n_vertices = firsts[track], firsts[track + 1] - firsts[track]
            best = 0
            for vertex in range(1, n_vertices):
                best = vertex if scores[first + vertex] < scores[first + best] else best
            if n_vertices == 2 and joined[first] and trial[track] != CLEAN:
                trial[track] += stride * (best - trial[track])
            elif n_vertices and (step < 2 or (step + track) % 3 == 0):  # all at once would cycle
                trial[track] = best
        margin = margin_at(net, tracks, trial, goal, slopes)
        if margin < least:
            least = margin
            for track in range(len(trial)):
                point[track] = trial[track]
    return least


@kernel
def put_back(net: Any, tracks: Any, point: np.ndarray, goal: Any, ceiling: float) -> None:
    """Undo each move that a counterexample can do without and keep its margin below `ceiling`."""
    slopes = np.empty(net[3][-1])
    for track in range(len(point)):
        position, point[track] = point[track], CLEAN
        if position != CLEAN and not margin_at(net, tracks, point, goal, slopes) < ceiling:
            point[track] = position
