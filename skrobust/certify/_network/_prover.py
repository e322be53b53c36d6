"""Lay out each row's tracks for the search, and turn what it finds back into raw rows."""

import numpy as np

from skrobust._victim import Kind, Victim
from skrobust.certify._network._layers import Layers
from skrobust.certify._network._search import search_rows
from skrobust.certify._network._tracks import Track, Vertices, tracks_of
from skrobust.certify._prover import BROKEN, OPEN, ROBUST, STUCK
from skrobust.threat import Region

_FIRST_ALLOWANCE = 4
_LARGEST_NOISE = 1e100  # beyond it, a bound could overflow


class NetworkProver:
    """Bound each rival class's lead by linear functions, and split until the bounds decide."""

    def __init__(self, victim: Victim, region: Region) -> None:
        self._region, self._steps = region, victim.preprocessing
        self._layers = layers = Layers.of(victim.estimator)
        self._net = layers.packed()
        self._tracks = list(tracks_of(self._steps, layers, region))
        self.cells_per_row = len(layers.weights[0]) + 2 * sum(map(len, layers.biases))
        for track in self._tracks:
            self.cells_per_row += track.most_vertices(region) * max(track.weights.shape)

    def attempt(
        self, rows: np.ndarray, labels: np.ndarray, effort: int, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        region, layers = self._region[rows], self._layers
        points = region.values.copy()
        if not self._tracks:
            return np.full(len(rows), ROBUST), points
        limits = (region.values, region.lower, region.upper)
        sides = [self._steps.transform(values, rows) for values in limits]
        listed = [track.vertices(region, sides) for track in self._tracks]
        counts = np.column_stack([np.bincount(each.rows, minlength=len(rows)) for each in listed])
        firsts = np.r_[0, counts.cumsum()]
        shifts = np.empty((firsts[-1], len(layers.biases[0])))
        joined = np.empty(firsts[-1], dtype=bool)
        # Where track t's vertices for row r start in `listed[t]`, and in the kernel's arrays.
        own_starts, starts = counts.cumsum(axis=0) - counts, firsts[:-1].reshape(counts.shape)
        with np.errstate(over="ignore", invalid="ignore"):  # the search gives up on such rows
            inputs = layers.encode(np.arange(sides[0].shape[1]), sides[0])
            clean = inputs @ layers.weights[0] + layers.biases[0]
            sizes = np.abs(inputs) @ np.abs(layers.weights[0]) + np.abs(layers.biases[0])
            spread = np.zeros_like(sizes)
            for at, (track, each) in enumerate(zip(self._tracks, listed, strict=True)):
                before = layers.encode(track.features, sides[0][:, track.features])
                change = layers.encode(track.features, each.features) - before[each.rows]
                places = np.arange(len(change)) + (starts - own_starts)[:, at][each.rows]
                shifts[places], joined[places] = change @ track.weights, each.joined
                largest = np.zeros_like(before)
                np.maximum.at(largest, each.rows, np.abs(change))
                spread += largest @ np.abs(track.weights)
            noise = layers.noise(sizes + spread)
        # A row whose inputs cannot change is robust even on a tie.
        verdicts = np.select(
            [~spread.any(axis=1), noise.max(axis=1) < _LARGEST_NOISE], [ROBUST, OPEN], STUCK
        )
        allowance = min(_FIRST_ALLOWANCE * 4**effort, 2**62)
        positions = search_rows(
            self._net, clean, noise, shifts, joined, firsts, labels, verdicts, allowance, stop
        )
        # Of several tracks of one column, the first has the last word.
        for at in reversed(range(len(listed))):
            moved = np.flatnonzero((verdicts == BROKEN) & (positions[:, at] >= 0))
            track = self._tracks[at]
            points[moved, track.column] = self._raw_values(
                track, listed[at], own_starts[moved, at], positions[moved, at]
            )
        return verdicts, region.project(points)

    def _raw_values(
        self, track: Track, listed: Vertices, starts: np.ndarray, positions: np.ndarray
    ) -> np.ndarray:
        """Return the raw values at `positions` along a track, counted from the given vertices."""
        shares, vertices = positions % 1, starts + positions.astype(np.intp)
        values = listed.values[vertices]
        if len(inside := np.flatnonzero(shares)):
            pairs, shares = vertices[inside] + np.array([[0], [1]]), shares[inside]
            feature, ends = track.features[track.lead], listed.values[pairs]
            if self._steps.kind[feature] <= Kind.AFFINE:
                values[inside] = ends[0] + shares * (ends[1] - ends[0])
            else:
                first, last = listed.features[pairs, track.lead]
                targets = first + shares * (last - first)
                values[inside] = self._steps.cuts(np.full(len(inside), feature), targets, ends)[1]
        return values
