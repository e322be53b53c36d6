"""Search over the bins that a row can reach."""

import numpy as np

from skrobust._victim import Kind, UnsupportedModelError, column_limits
from skrobust.attacks._climb import Climb
from skrobust.attacks._target import Target

_N_STARTS = 4
_MAX_SWEEPS = 3


def cut_points(target: Target) -> dict[int, np.ndarray]:
    """Return, for each number that the Pipeline or the network bins, the last value of each bin."""
    try:
        steps = target.victim.preprocessing
    except UnsupportedModelError:
        return {}
    estimator, region, cuts = target.victim.estimator, target.region, {}
    codes = estimator._freeze().columns if hasattr(estimator, "_freeze") else None
    for column in steps.moving_columns(region):
        if column in region.budget.choices:
            continue
        lower, upper = column_limits(region, column)
        ends = np.array([[np.nanmin(lower)], [np.nanmax(upper)]])
        found = [steps.breaks(column, *ends.ravel())]
        for feature in steps.features_of(column):
            if codes and len(inner := codes[feature].cuts) and steps.kind[feature] <= Kind.MONOTONE:
                features, limits = np.full(len(inner), feature), np.tile(ends, len(inner))
                found.append(steps.cuts(features, inner, limits)[1])
        if len(merged := np.unique(np.concatenate(found))):
            cuts[column] = merged
    return cuts


def search_bins(cuts: dict[int, np.ndarray], target: Target) -> np.ndarray:
    """Move one column at a time to its most harmful bin, from the row and from random points."""
    rng, movable = np.random.default_rng(target.seed), target.region.budget.movable
    points, alive = target.region.values.copy(), np.arange(len(target))
    for attempt in range(_N_STARTS):
        part = target[alive]
        climb = Climb(part, part.region.at(rng.random(len(movable))) if attempt else None)
        for order in [rng.permutation(np.flatnonzero(movable)) for _ in range(_MAX_SWEEPS)]:
            before = climb.margins.copy()
            for column in order:
                climb.sweep(column, cuts.get(column, np.empty(0)))
            if climb.is_over or (climb.margins == before).all():
                break
        points[alive], alive = climb.points, alive[climb.active]
        if climb.is_over:
            break
    return points
