"""How to bring points that break a relation back to ones that do not."""

from typing import TYPE_CHECKING

import numpy as np

from skrobust._table import differs
from skrobust.threat._spending import is_divisible, partway

if TYPE_CHECKING:
    from skrobust.threat._region import Region

_BISECTIONS = 14


def keep_relations(region: "Region", points: np.ndarray) -> np.ndarray:
    """Recompute the derived cells of affordable `points` in place, and mend those that are invalid.

    The cells behind a broken formula go back to `values`, and then as far forward again as
    bisection finds valid. No cell moves further than it had, so the point stays affordable.
    """
    rows = np.flatnonzero(~_follows(region, points))
    if not len(rows):
        return points
    part, wanted = region[rows], points[rows]
    valid = wanted.copy()
    while (undone := part.broken_inputs(valid) & differs(valid, part.values)).any():
        valid[undone] = part.values[undone]
    # Only the window of a narrowed region can still be in the way.
    valid = np.where(_follows(part, valid)[:, None], valid, part.values)
    start = valid.copy()
    end = np.where(is_divisible(part, start, wanted) & ~part.derived, wanted, start)
    low, step = np.zeros((len(rows), 1)), 0.5
    for _ in range(_BISECTIONS if differs(start, end).any() else 0):
        tried = partway(part, start, end, low + step)
        holds = _follows(part, tried)
        valid[holds] = tried[holds]
        low, step = low + step * holds[:, None], step / 2
    points[rows] = valid
    return points


def _follows(region: "Region", points: np.ndarray) -> np.ndarray:
    """Recompute the derived cells of `points` in place, and tell which rows keep all relations."""
    relations = region.budget.relations
    holds = ~relations.follow(region.clean, points).any(axis=1)
    if region.window is not None:
        holds &= region.cells.at(relations.columns).hold(points[:, relations.columns]).all(axis=1)
    return holds
