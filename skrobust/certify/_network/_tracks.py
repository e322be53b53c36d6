"""What each raw column can add to the first layer: a *track* of points and straight segments.

A column's values are parted into pieces, on each of which the network's inputs are constant (a
point) or follow one monotone feature (a segment). Bins, categories and steps of a Pipeline all end
up in this one form, and nothing assumes that equal codes lie side by side.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from skrobust._victim import Kind, Preprocessing, column_limits, piece_ends
from skrobust.certify._network._layers import Layers
from skrobust.threat import Region

_MOST_LISTED_INTEGERS = 32


@dataclass(frozen=True, eq=False)
class Vertices:
    """Points of a track for some rows, in order: the row, raw value and features of each.

    `joined` tells whether the segment to the next vertex is reachable too.
    """

    rows: np.ndarray
    values: np.ndarray
    features: np.ndarray
    joined: np.ndarray


@dataclass(frozen=True, eq=False)
class Track:
    """Some `features` of a raw `column`, over pieces with raw `ends` of shape (2, n_pieces).

    `outputs`, of shape (2, n_pieces, n_features), are the features there. In a `sloped` piece the
    inputs follow ``features[lead]``; in any other they are constant. `weights` are the first
    layer's, on these inputs.
    """

    column: int
    features: np.ndarray
    ends: np.ndarray
    outputs: np.ndarray
    sloped: np.ndarray
    lead: int
    weights: np.ndarray

    def most_vertices(self, region: Region) -> int:
        """Return about the greatest number of vertices that a row has."""
        lower, upper = column_limits(region, self.column)
        reached = np.searchsorted(self.ends[0], upper) - np.searchsorted(self.ends[1], lower)
        return int(reached.max()) + 1

    def vertices(self, region: Region, sides: list[np.ndarray]) -> Vertices:
        """List what each row reaches. `sides` are the clean, lower and upper features."""
        own, (first, last) = region.values[:, self.column], self.ends
        clean, at_lower, at_upper = (side[:, self.features] for side in sides)
        present = np.flatnonzero(~np.isnan(own))
        if self.column in region.budget.choices:
            reached = np.column_stack([np.ones(len(present), bool), own[present, None] != first])
            at, option = np.nonzero(reached)
            rows, stays = present[at], option == 0
            features = np.where(stays[:, None], clean[rows], self.outputs[0, option - 1])
            values = np.where(stays, own[rows], first[option - 1])
            return Vertices(rows, values, features, np.zeros(len(rows), dtype=bool))
        lower, upper = region.lower[:, self.column], region.upper[:, self.column]
        start = np.searchsorted(last, lower[present])
        counts = np.searchsorted(first, upper[present], side="right") - start
        rows = np.repeat(present, counts)
        pieces = np.arange(len(rows)) + np.repeat(start + counts - counts.cumsum(), counts)
        low, high = np.maximum(first[pieces], lower[rows]), np.minimum(last[pieces], upper[rows])
        is_segment = self.sloped[pieces] & (low < high)
        values = np.column_stack([np.where(is_segment, low, np.clip(own[rows], low, high)), high])
        at_low = np.where((low == lower[rows])[:, None], at_lower[rows], self.outputs[0, pieces])
        at_high = np.where((high == upper[rows])[:, None], at_upper[rows], self.outputs[1, pieces])
        at, end = np.nonzero(np.column_stack([np.ones_like(is_segment), is_segment]))
        features = np.where(end[:, None], at_high[at], at_low[at])
        return Vertices(rows[at], values[at, end], features, is_segment[at] & (end == 0))


def tracks_of(steps: Preprocessing, layers: Layers, region: Region) -> Iterator[Track]:
    """Yield the tracks of all columns that move.

    A column that feeds several sloped features, such as x and log(x), has a track for each. They
    move independently, which keeps proofs sound and can leave a row undecided.
    """
    for column in steps.moving_columns(region):
        features = steps.features_of(column)
        ends = _pieces(steps, layers, region, column)
        is_smooth = (steps.kind[features] <= Kind.MONOTONE).all()
        if is_smooth and ends.shape[1] == 1 and ends[0, 0] < ends[1, 0] and layers.columns is None:
            # Rows reach only the ends of their own intervals, so the steps need no probing.
            outputs, varies = np.zeros((2, 1, len(features))), np.ones((1, len(features)), bool)
        elif (ends[0] == ends[1]).all():
            outputs = np.broadcast_to(steps.probe(column, ends[0]), (*ends.shape, len(features)))
            varies = np.zeros(outputs.shape[1:], dtype=bool)
        else:
            outputs = steps.probe(column, ends.ravel()).reshape(2, -1, len(features))
            varies = _varying(layers, features, outputs)
        leads = np.flatnonzero(varies.any(axis=0))
        groups = [np.setdiff1d(range(len(features)), leads[1:]), *leads[1:, None]]
        for group in groups:
            lead = int(varies[:, group].any(axis=0).argmax())
            sloped, weights = varies[:, group[lead]], layers.first_weights(features[group])
            yield Track(column, features[group], ends, outputs[..., group], sloped, lead, weights)


def _varying(layers: Layers, features: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """Tell for each piece and feature whether the inputs differ between the ends."""
    varies = np.empty(outputs.shape[1:], dtype=bool)
    for at in range(len(features)):
        first, last = (layers.encode(features[[at]], side[:, [at]]) for side in outputs)
        varies[:, at] = (first != last).any(axis=1)
    return varies


def _pieces(steps: Preprocessing, layers: Layers, region: Region, column: int) -> np.ndarray:
    """Return the first and last raw value of each piece, with shape (2, n_pieces)."""
    listed = region.budget.choices.get(column)
    if listed is None:
        listed = steps.listed_values(column, region)
    if listed is not None:
        return np.array([listed, listed])
    lower, upper = (side[~np.isnan(side)] for side in column_limits(region, column))
    low, high, features = lower.min(), upper.max(), steps.features_of(column)
    is_whole = region.budget.integer[column]
    breaks = steps.breaks(column, low, high)
    is_binned = layers.columns is not None and not any(
        layers.columns[feature].linear.any() for feature in features
    )
    if is_whole and not is_binned and (widest := (upper - lower).max()) < _MOST_LISTED_INTEGERS:
        listed = np.unique(np.minimum(lower[:, None] + np.arange(widest + 1), upper[:, None]))
        return np.array([listed, listed])
    for feature in features:
        thresholds = layers.cuts(feature)
        if steps.kind[feature] == Kind.IDENTITY:
            breaks = np.union1d(breaks, thresholds[(low <= thresholds) & (thresholds < high)])
        elif len(thresholds):
            ends = piece_ends(breaks, low, high)
            tests = np.repeat(thresholds, ends.shape[1])
            ends = np.tile(ends, len(thresholds))
            cuts = steps.cuts(np.full(len(tests), feature), tests, ends)[1]
            breaks = np.union1d(breaks, cuts[cuts < high])
    if len(stepwise := features[steps.kind[features] == Kind.STEPWISE]):
        # A piece must hold no jump, so ask the steps themselves as well as their landmarks.
        ends = piece_ends(breaks, low, high)
        tests, ends = np.repeat(stepwise, ends.shape[1]), np.tile(ends, len(stepwise))
        middles = steps.evaluate(np.tile(tests, 2), ends.ravel()).reshape(2, -1).mean(axis=0)
        cuts = steps.cuts(tests, middles, ends)[1]
        breaks = np.union1d(breaks, cuts[cuts < high])
    first, last = piece_ends(breaks, low, high)
    if is_whole:
        first, last = np.ceil(first), np.floor(last)
    return np.array([first, last])[:, first <= last]
