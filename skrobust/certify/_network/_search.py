"""Branch and bound, depth first, for each row and rival class.

A part of the region has a ``domain``, the first and last position on each track, and a ``node``
with what is known of the neurons. It is split across a track or at a ReLU's kink.
"""

from typing import Any

import numpy as np

from skrobust._support import kernel
from skrobust.certify._network._bounds import (
    ALPHA,
    HIGH,
    LOW,
    OFFSET_ABOVE,
    OFFSET_BELOW,
    RELU,
    SIGN,
    SLOPE_ABOVE,
    SLOPE_BELOW,
    ascend,
    is_unstable,
    lesser_noise,
    margin_floor,
    tighten,
    weights_of,
)
from skrobust.certify._network._points import CLEAN, add_shift, descend, margin_at, put_back
from skrobust.certify._prover import BROKEN, OPEN, ROBUST, STUCK

_SHORTEST_SEGMENT = 2.0**-30
# The rest steer the search, and cannot change a verdict.
_DESCENT_STEPS, _PARTS_PER_DESCENT = 12, 16
_ASCENT_STEPS, _ASCENT_DECAY = 5, 0.9
_SHARE_LOST_BELOW = 0.1  # of a ReLU's gap, where the bound uses its lower line
_SHARE_PASSED_BACK = 0.3  # of the blame, since terms of both signs partly cancel
_MANY_TRACKS = 17  # with fewer, splitting inputs tends to win; with more, splitting ReLUs


@kernel
def search_rows(
    net: Any,
    clean: np.ndarray,
    noise: np.ndarray,
    shifts: np.ndarray,
    joined: np.ndarray,
    firsts: np.ndarray,
    labels: np.ndarray,
    verdicts: np.ndarray,
    allowance: int,
    stop: np.ndarray,
) -> np.ndarray:
    """Settle OPEN `verdicts`, bounding `allowance` parts for each rival. Return counterexamples.

    Where rounding alone could decide, the row is given as BROKEN, for the model itself to judge.
    """
    n_tracks, n_classes = (len(firsts) - 1) // len(labels), net[3][-1] - net[3][-2]
    points = np.full((len(labels), n_tracks), CLEAN)
    for row in range(len(labels)):
        if stop[0] or verdicts[row] != OPEN:
            continue
        own = firsts[row * n_tracks : (row + 1) * n_tracks + 1].copy()
        begin, end = own[0], own[-1]
        for track in range(len(own)):
            own[track] -= begin
        tracks = clean[row], shifts[begin:end], joined[begin:end], own
        verdict, closest = ROBUST, np.inf
        for rival in range(n_classes):
            if rival == labels[row]:
                continue
            goal = labels[row], rival
            found, point, margin = _search(net, tracks, noise[row], goal, allowance, stop)
            if found == BROKEN or (found == STUCK and margin < closest):
                closest = margin
                for track in range(n_tracks):
                    points[row, track] = point[track]
            if found in (BROKEN, OPEN) or verdict == ROBUST:
                verdict = found
            if found == BROKEN:
                break
        verdicts[row] = BROKEN if verdict == STUCK else verdict
    return points


@kernel
def _search(
    net: Any,
    tracks: Any,
    noise: np.ndarray,
    goal: Any,
    allowance: int,
    stop: np.ndarray,
) -> tuple[int, np.ndarray, float]:
    """Return the verdict on one rival, and the point with the least margin, and that margin."""
    starts, firsts = net[3], tracks[3]
    n_tracks, n_neurons = len(firsts) - 1, starts[-1]
    domain, node = np.zeros((2, n_tracks)), np.zeros((5, n_neurons))
    for track in range(n_tracks):
        domain[1, track] = firsts[track + 1] - firsts[track] - 1
    for j in range(n_neurons):
        node[LOW, j], node[HIGH, j] = -np.inf, np.inf
    lines, pulls, slopes = np.zeros((4, n_neurons)), np.zeros(n_neurons), np.empty(n_neurons)
    pulls[starts[-2] + goal[0]], pulls[starts[-2] + goal[1]] = 1.0, -1.0
    chosen = np.zeros(n_tracks, np.int64)
    best = np.full(n_tracks, CLEAN)
    least = descend(net, tracks, best, goal, _DESCENT_STEPS)
    stack, verdict, n_bounded = [(domain, node)], ROBUST, 0
    while len(stack):
        if n_bounded == allowance or stop[0]:
            return OPEN, best, least
        n_bounded += 1
        domain, node = stack.pop()
        hull, positions, free = _hull(tracks, domain)
        if not tighten(net, hull, noise, node, lines):
            continue
        if n_bounded == 1 and net[4] == RELU:
            noise = lesser_noise(net, noise, node)
            for j in range(n_neurons):
                node[ALPHA, j] = lines[SLOPE_BELOW, j]
        floor, rounding = margin_floor(net, hull, noise, node, lines, pulls, chosen)
        if net[4] == RELU and least >= 0:
            moments, rate = np.zeros((2, n_neurons)), 1.0
            for _ in range(_ASCENT_STEPS):
                if floor > 0:
                    break
                ascend(net, hull, node, lines, pulls, chosen, moments, rate)
                rate *= _ASCENT_DECAY
                floor, rounding = margin_floor(net, hull, noise, node, lines, pulls, chosen)
        if floor > 0:
            continue
        point = np.empty(n_tracks)
        for track in range(n_tracks):
            point[track] = domain[0, track] if domain[1, track] >= 0 else CLEAN
        for at in range(len(free)):
            point[free[at]] = positions[chosen[at]]
        margin = margin_at(net, tracks, point, goal, slopes)
        is_tie = margin < 4 * rounding and floor > -4 * rounding
        if n_bounded % _PARTS_PER_DESCENT == 1:
            margin = descend(net, tracks, point, goal, _DESCENT_STEPS)
        if margin < least:
            least, best = margin, point
        if least < -2 * rounding:
            put_back(net, tracks, best, goal, min(least / 16, -2 * rounding))
            return BROKEN, best, least
        at, neuron = _choose(net, hull, node, lines, pulls, positions)
        if is_tie or (at < 0 and neuron < 0):
            verdict = STUCK
            continue
        below, above = (domain, node), (domain.copy(), node.copy())
        if neuron >= 0:
            node[HIGH, neuron], node[SIGN, neuron] = 0.0, -1.0
            above[1][LOW, neuron], above[1][SIGN, neuron] = 0.0, 1.0
            is_below_worse = slopes[neuron] == 0
        else:
            track = free[at]
            domain[1, track], above[0][0, track] = _halves(tracks, track, domain)
            is_below_worse = positions[chosen[at]] <= domain[1, track]
        stack.append(above if is_below_worse else below)
        stack.append(below if is_below_worse else above)
    return verdict, best, least


@kernel
def _hull(tracks: Any, domain: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """Return a domain's hull, the position of each corner, and the tracks that still move."""
    base, n_tracks = tracks[0].copy(), domain.shape[1]
    free, ends = np.empty(n_tracks, np.int64), np.zeros(n_tracks + 1, np.int64)
    n_free = 0
    for track in range(n_tracks):
        first, last = domain[0, track], domain[1, track]
        if first == last:
            add_shift(tracks, track, first, base)
        elif first < last:
            free[n_free], ends[n_free + 1] = (
                track,
                ends[n_free] + int(np.ceil(last)) - int(first) + 1,
            )
            n_free += 1
    corners, positions = np.zeros((ends[n_free], len(base))), np.empty(ends[n_free])
    for at in range(n_free):
        first, last = domain[0, free[at]], domain[1, free[at]]
        for corner in range(ends[at], ends[at + 1]):
            positions[corner] = min(max(int(first) + corner - ends[at], first), last)
            add_shift(tracks, free[at], positions[corner], corners[corner])
    return (base, corners, ends[: n_free + 1]), positions, free[:n_free]


@kernel
def _halves(tracks: Any, track: int, domain: np.ndarray) -> tuple[float, float]:
    """Return where the first half ends and the second starts: across a gap, if there is one."""
    first, last = domain[0, track], domain[1, track]
    middle = (first + last) / 2
    vertex = np.floor(middle)
    if not tracks[2][tracks[3][track] + int(vertex)]:
        return vertex, vertex + 1
    if first < vertex:
        return vertex - 1, vertex
    if last > vertex + 1:
        return vertex + 1, vertex + 2
    return middle, middle


@kernel
def _choose(
    net: Any,
    hull: Any,
    node: np.ndarray,
    lines: np.ndarray,
    pulls: np.ndarray,
    positions: np.ndarray,
) -> tuple[int, int]:
    """Return the track or else the neuron that is most to blame for a loose bound; -1 for none."""
    _, corners, ends = hull
    starts = net[3]
    # What the bound loses for each unit of width in a neuron's interval.
    blame = np.zeros(starts[-1] - starts[-2])
    neuron, neuron_loss = -1, 0.0
    for layer in range(len(starts) - 3, -1, -1):
        weights, later = weights_of(net, layer + 1), blame
        blame = np.zeros(weights.shape[1])
        for k in range(len(later)):
            if later[k]:
                for i in range(len(blame)):
                    blame[i] += later[k] * abs(weights[k, i])
        for i in range(len(blame)):
            j = starts[layer] + i
            gap = lines[OFFSET_ABOVE, j] - lines[OFFSET_BELOW, j]
            loss = gap * abs(pulls[j]) * (1.0 if pulls[j] < 0 else _SHARE_LOST_BELOW)
            blame[i] *= lines[SLOPE_ABOVE, j] * _SHARE_PASSED_BACK
            if loss > 0:
                blame[i] += loss / (node[HIGH, j] - node[LOW, j])
            if net[4] == RELU and is_unstable(node, j) and loss > neuron_loss:
                neuron, neuron_loss = j, loss
    track, track_loss = -1, -1.0
    for at in range(len(ends) - 1):
        if positions[ends[at + 1] - 1] - positions[ends[at]] <= _SHORTEST_SEGMENT:
            continue
        loss = 0.0
        for j in range(len(blame)):
            least = most = corners[ends[at], j]
            for corner in range(ends[at] + 1, ends[at + 1]):
                least, most = min(least, corners[corner, j]), max(most, corners[corner, j])
            loss += (blame[j] + 1e-30) * (most - least)
        if loss > track_loss:
            track, track_loss = at, loss
    if track < 0:
        return -1, -1
    neuron_loss *= ((len(ends) - 1) / _MANY_TRACKS) ** 2
    return (-1, neuron) if neuron_loss > track_loss else (track, -1)
