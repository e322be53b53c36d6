"""Turn the moves of raw cells into tracks for the search, and its points back into raw rows."""

from typing import NamedTuple

import numpy as np

from skrobust._victim import Kind, Preprocessing
from skrobust.certify._network._descent import Point
from skrobust.certify._network._domain import Tracks
from skrobust.certify._network._moves import MoveLister, Moves, cost_polynomials, inputs_of
from skrobust.describe import DOUBLE, DenseNetwork
from skrobust.threat import Region


class Feed(NamedTuple):
    """How a raw column reaches the first layer.

    Along a segment the inputs must follow one feature. So a column that feeds several `sloped`
    features, such as x and log(x), has a track for each. Those tracks move apart, and only the
    first is charged for: a relaxation, which keeps proofs sound and can leave a row undecided.
    """

    column: int
    features: np.ndarray
    sloped: np.ndarray  # positions in `features`, one for each track; any one if none is sloped
    weights: np.ndarray  # the first layer's, on the inputs of these features
    tracks: np.ndarray  # which of its tracks carries each input


class Layout(NamedTuple):
    """The tracks of some rows, and what each piece means in raw values."""

    tracks: Tracks
    sizes: np.ndarray  # (n_rows, n_first): bounds the sum of the absolute terms of each neuron
    moves: Moves
    features: np.ndarray  # the one that each piece follows
    feature_ends: np.ndarray  # (2, n_pieces): its values at the two ends
    deviations: np.ndarray


class TrackMaker:
    """Lays out any part of the region that it was made for."""

    def __init__(self, steps: Preprocessing, network: DenseNetwork, region: Region) -> None:
        self._steps, self._network = steps, network
        self._lister, spans = MoveLister(steps, network, region), network.spans
        self._feeds = [self._feed(column, spans) for column in self._lister.columns]
        self._is_first_track = np.array([k == 0 for f in self._feeds for k in range(len(f.sloped))])
        sample = region[:: len(region) // 16 + 1]
        n_moves = len(self._lister.moves(sample).rows) // max(len(sample), 1)
        self.cells_per_row = len(network.weights[0]) + (2 * n_moves + 4) * len(network.biases[0])

    def _feed(self, column: int, spans: list[slice]) -> Feed:
        features, columns = self._steps.features_of(column), self._network.columns
        can_slope = self._steps.kind[features] <= Kind.MONOTONE
        if columns is not None:
            can_slope &= [columns[feature].linear.any() for feature in features]
        sloped = np.flatnonzero(can_slope) if can_slope.any() else np.zeros(1, np.intp)
        blocks = [self._network.weights[0][spans[feature]] for feature in features]
        tracks = np.repeat((np.cumsum(can_slope) - 1) * can_slope, [*map(len, blocks)])
        return Feed(column, features, sloped, np.vstack(blocks), tracks)

    def lay_out(self, rows: np.ndarray, region: Region) -> Layout:
        """Return the layout of `region`, which is that of the table's `rows`."""
        network, moves = self._network, self._lister.moves(region)
        own_features = self._steps.transform(region.values, rows)
        inputs = network.inputs(own_features)
        sums = inputs @ network.weights[0] + network.biases[0]
        sizes = np.abs(inputs) @ np.abs(network.weights[0]) + np.abs(network.biases[0])

        # Each track has a piece for each move of its column. Pieces are stored row by row.
        columns = [feed.column for feed in self._feeds]
        begins, ends = (np.searchsorted(moves.columns, columns, side) for side in ("left", "right"))
        spans = [np.arange(begin, end) for begin, end in zip(begins, ends, strict=True)]
        by_track = [span for span, f in zip(spans, self._feeds, strict=True) for _ in f.sloped]
        tracks = np.repeat(np.arange(len(by_track)), [*map(len, by_track)])
        by_track = np.concatenate([np.empty(0, np.intp), *by_track])
        order = np.argsort(moves.rows[by_track], kind="stable")
        places, n_placed = np.argsort(order), 0

        offsets, directions = np.zeros((2, len(order), len(network.biases[0])))
        features, levels = np.empty(len(order), np.intp), np.empty((3, len(order)))
        for feed, own_moves, at_ends in self._probe(moves, spans):
            own = own_features[:, feed.features][own_moves.rows]
            stacked = inputs_of(network, feed.features, np.vstack([own, at_ends]))
            own_inputs, start, end = stacked.reshape(3, len(own), -1)
            row_starts = np.searchsorted(own_moves.rows, np.arange(len(rows)))
            reach = np.maximum(np.abs(start - own_inputs), np.abs(end - own_inputs))
            sizes += np.maximum.reduceat(reach, row_starts) @ np.abs(feed.weights)
            offset, direction = start - own_inputs, end - start
            for track, lead in enumerate(feed.sloped):
                place = places[n_placed : n_placed + len(own)]
                n_placed += len(own)
                carries = True
                if len(feed.sloped) > 1:  # a cell with only points needs no relaxation
                    is_apart = np.logical_or.reduceat(own_moves.is_segment, row_starts)
                    carries = np.where(is_apart[own_moves.rows, None], feed.tracks, 0) == track
                offsets[place] = (offset * carries) @ feed.weights
                if direction.any():
                    directions[place] = (direction * carries) @ feed.weights
                features[place] = feed.features[lead]
                levels[:, place] = own[:, lead], *at_ends[:, lead].reshape(2, -1)

        moves, tracks = moves.take(by_track[order]), tracks[order]
        deviations = self._lister.deviations(moves, levels[1:])
        costs = np.zeros((len(order), len(region.limits), 3))
        for at, limit in enumerate(region.limits):
            costs[:, at] = cost_polynomials(limit, moves, moves.cells_of(region.clean), deviations)
        costs[~self._is_first_track[tracks].astype(bool)] = 0
        n_tracks = len(self._is_first_track)
        wanted = np.arange(len(rows))[:, None] * n_tracks + np.arange(n_tracks + 1)
        starts = np.searchsorted(moves.rows * n_tracks + tracks, wanted)
        own_pieces, own_shares = _own_positions(moves, region, tracks, starts, levels)
        laid_out = Tracks(
            sums, starts, own_pieces, own_shares, _ceilings(region, columns),
            offsets, directions, moves.is_segment, costs,
        )  # fmt: skip
        return Layout(laid_out, sizes, moves, features, levels[1:], deviations)

    def _probe(self, moves: Moves, spans: list[np.ndarray]) -> list[tuple[Feed, Moves, np.ndarray]]:
        """Return each column's moves, and its features at all their first ends, then all last."""
        parts, distinct, which = [moves.take(span) for span in spans], {}, {}
        for feed, part in zip(self._feeds, parts, strict=True):
            distinct[feed.column], which[feed.column] = (
                np.append(part.first, part.last),
                slice(None),
            )
            if not self._steps.is_identity:
                distinct[feed.column], which[feed.column] = np.unique(
                    distinct[feed.column], return_inverse=True
                )
        found = self._steps.probe_columns(distinct)
        return [
            (feed, part, found[feed.column][which[feed.column]])
            for feed, part in zip(self._feeds, parts, strict=True)
        ]

    def raw_points(
        self, layout: Layout, region: Region, point: Point, wanted: np.ndarray
    ) -> np.ndarray:
        """Return the raw rows at the search's points, for the `wanted` rows; the others stay.

        They may break a limit, or lie between whole numbers.
        """
        tracks, points = layout.tracks, region.values.copy()
        is_moved = (point.pieces != tracks.own_pieces) | (point.shares != tracks.own_shares)
        is_moved &= wanted[:, None] & self._is_first_track.astype(bool)
        pieces, shares = point.pieces[is_moved], point.shares[is_moved]
        moves = layout.moves.take(pieces)
        values = np.where(
            shares == 1, moves.last, moves.first + shares * (moves.last - moves.first)
        )
        is_inside, features = moves.is_segment & (shares % 1 > 0), layout.features[pieces]
        if (is_bent := is_inside & self._steps.bends[features]).any():
            start, end = layout.feature_ends[:, pieces[is_bent]]
            ends = np.array([moves.first, moves.last])[:, is_bent]
            targets = start + shares[is_bent] * (end - start)
            values[is_bent] = self._steps.cuts(features[is_bent], targets, ends)[1]
        if region.limits:  # a segment's cost was understated by its deviation, so step back
            clean = moves.cells_of(region.clean)
            back = np.where(is_inside & ~is_bent, 4 * layout.deviations[pieces], 0.0)
            values = np.where(back > 0, np.clip(clean, values - back, values + back), values)
        points[moves.rows, moves.columns] = values.clip(moves.first, moves.last)
        return points


def _own_positions(
    moves: Moves, region: Region, tracks: np.ndarray, starts: np.ndarray, levels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Find each unmoved cell on its tracks. `levels` are its feature, and that at a piece's ends."""
    own = moves.cells_of(region.values)
    holds_own = (moves.first <= own) & (own <= moves.last) | np.isnan(own) & np.isnan(moves.first)
    pieces, shares = starts[:, :-1].copy(), np.zeros((len(starts), starts.shape[1] - 1))
    at = np.flatnonzero(holds_own & moves.is_segment)
    at = np.append(
        at, np.flatnonzero(holds_own & ~moves.is_segment)
    )  # a point is cheaper, and wins
    level, start, end = levels[:, at]
    is_sloped = moves.is_segment[at] & (start != end)
    pieces[moves.rows[at], tracks[at]] = at
    found = np.divide(level - start, end - start, out=np.zeros(len(at)), where=is_sloped)
    shares[moves.rows[at], tracks[at]] = found.clip(0, 1)
    return pieces, shares


def _ceilings(region: Region, tracked: list[int]) -> np.ndarray:
    """Return what each limit leaves for the tracks, with room for another order of summation."""
    ceilings = np.empty((len(region), len(region.limits)))
    for at, limit in enumerate(region.limits):
        costs = limit.cost(region.clean, region.values)
        costs = np.where(region.erasable, np.minimum(costs, limit.blank), costs)
        costs[:, tracked] = 0
        ceilings[:, at] = limit.ceiling * (1 + (costs.shape[1] + 8) * DOUBLE) - costs.sum(axis=1)
    return ceilings.clip(max=1e300)
