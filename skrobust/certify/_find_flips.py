"""The least change that flips each row, by bisection on the size of its region.

Each probe decides the region of one size. A proof raises the lower end to that size, and a
counterexample brings the upper end down to its own size, which is often much smaller. After each
proof we also probe just below the upper end: for trees, that soon closes the gap at one stroke.
"""

from typing import NamedTuple

import numpy as np

from skrobust._support import Clock, check_choice
from skrobust._table import differs
from skrobust.certify._counterexamples import confirm
from skrobust.certify._problem import Problem
from skrobust.certify._prover import BROKEN, OPEN, ROBUST, Batch
from skrobust.certify._schedule import Schedule
from skrobust.threat import Region

MEASURES = ("scale", "changes", "cost")
_RELATIVE_GAP, _ABSOLUTE_GAP = 1e-9, 1e-12  # the latter is a share of the first flip's size
_N_SHORTCUTS = 2  # probes just below the upper end that may find a flip no smaller than themselves
_COARSE_GAP = 1 / 32  # around a probe that needs more effort, we narrow no further than this


class Flips(NamedTuple):
    """Per row: no change smaller than `lower` flips it, and the encoded point does, at `upper`."""

    lower: np.ndarray
    upper: np.ndarray
    points: np.ndarray


def check_measure(measure: str, region: Region) -> None:
    check_choice("measure", measure, MEASURES)
    if measure == "cost" and not any(each.name == "cost" for each in region.limits + region.prices):
        raise ValueError("measure='cost' needs a threat with costs, as in ThreatModel(costs=...).")


def size_of(measure: str, region: Region, points: np.ndarray) -> np.ndarray:
    """Measure the change from each row to its point."""
    if measure == "scale":
        return region.factor_needed(points)
    if measure == "changes":
        return (differs(points, region.clean) & ~region.derived).sum(axis=1).astype(np.float64)
    prices = next(each for each in region.limits + region.prices if each.name == "cost")
    return prices.cost(region.clean, points).sum(axis=1)


def find_flips(problem: Problem, measure: str, clock: Clock, n_jobs: int | None = None) -> Flips:
    """Find the least change within the region after which the model's answer is not the label."""
    check_measure(measure, problem.region)
    search = _Bisection(problem, measure)
    is_right = problem.clean_answers(slice(None)) == problem.labels
    can_move = problem.region.attacked & problem.region.movable.any()
    search.upper[~is_right], search.safe[is_right & ~can_move] = 0, np.inf
    rows = np.flatnonzero(is_right & can_move)
    schedule = Schedule(search.attempt, problem.region, search.solver.cells_per_row, clock, n_jobs)
    schedule.warm_up(rows)
    schedule.run(rows)
    rows = rows[np.isfinite(search.upper[rows])]
    refuted = rows[~confirm(problem, search.points, rows, np.ones(len(rows), dtype=bool))]
    search.upper[refuted], search.points[refuted] = np.inf, problem.region.values[refuted]
    lower = np.minimum(search.safe + (measure == "changes"), search.upper)
    return Flips(lower, search.upper, search.points)


class _Bisection:
    """Per row, no flip has a size up to `safe` (unless that is 0), and `points` has size `upper`."""

    def __init__(self, problem: Problem, measure: str) -> None:
        self._labels, self._measure, self.solver = problem.labels, measure, problem.solver()
        self.safe, self.upper = np.zeros(len(self._labels)), np.full(len(self._labels), np.inf)
        self.points = np.array(problem.region.values, order="C")

    def attempt(self, batch: Batch) -> np.ndarray:
        """Narrow each row's gap as far as this effort can. Tell which rows need no more."""
        rows, n_rows = batch.rows, len(batch.rows)
        # The least and greatest size whose probe was not decided.
        unsure = np.array([np.full(n_rows, np.inf), np.full(n_rows, -np.inf)])
        needs_effort, takes_shortcut = np.zeros(n_rows, dtype=bool), np.zeros(n_rows, dtype=bool)
        largest = self._largest_size(batch.region)
        sizes = np.where(np.isinf(self.upper[rows]), largest, np.nan)
        floor = _ABSOLUTE_GAP * np.minimum(largest, self.upper[rows])
        shortcuts_left, is_first = np.full(n_rows, _N_SHORTCUTS), True
        while is_first or (not batch.stop[0] and not np.isnan(sizes).all()):
            if len(part := np.flatnonzero(~np.isnan(sizes))):
                verdicts = self._probe(batch.take(part), sizes[part], largest[part])
                shortcuts_left[part] -= takes_shortcut[part] & (np.isclose(self.upper[rows[part]], sizes[part], 1e-11, 0))
                takes_shortcut[part] = (verdicts == ROBUST) & (shortcuts_left[part] > 0)
                needs_effort[part] |= verdicts == OPEN
                part = part[(verdicts != ROBUST) & (verdicts != BROKEN)]
                unsure[:, part] = (
                    np.minimum(unsure[0, part], sizes[part]),
                    np.maximum(unsure[1, part], sizes[part]),
                )
            floor = np.minimum(floor, _ABSOLUTE_GAP * self.upper[rows]) if is_first else floor
            sizes = self._next_sizes(rows, unsure, needs_effort, takes_shortcut, floor)
            is_first = False
        return ~batch.stop[0] & ~(
            needs_effort & (unsure[0] < self.upper[rows]) & (unsure[1] > self.safe[rows])
        )

    def _largest_size(self, region: Region) -> np.ndarray:
        """Return a size that no change within the region exceeds."""
        if self._measure == "scale":
            return np.ones(len(region))
        if self._measure == "changes":
            largest = np.full(len(region), float((region.movable & ~region.derived).sum()))
        else:
            prices = next(each for each in region.limits + region.prices if each.name == "cost")
            ends = region.lower, region.upper, np.where(region.erasable, np.nan, region.clean)
            largest = np.maximum.reduce([prices.cost(region.clean, end) for end in ends]).sum(
                axis=1
            )
        totals = [limit.total for limit in region.limits if limit.name == self._measure]
        return np.minimum(largest, totals[0]) if totals else largest

    def _probe(self, batch: Batch, sizes: np.ndarray, largest: np.ndarray) -> np.ndarray:
        rows, region = batch.rows, batch.region
        if (sizes < largest).any():
            smaller = (
                region.scaled(sizes)
                if self._measure == "scale"
                else region.with_total(self._measure, sizes)
            )
            batch = batch._replace(region=smaller)
        verdicts, points, _ = self.solver.decide(batch, self._labels[rows])
        is_robust, broken = verdicts == ROBUST, np.flatnonzero(verdicts == BROKEN)
        self.safe[rows[is_robust]] = np.where(sizes < largest, sizes, np.inf)[is_robust]
        if len(broken):
            found = size_of(self._measure, region[broken], points[broken])
            self.upper[rows[broken]] = np.minimum(found, sizes[broken])
            self.points[rows[broken]] = points[broken]
        return verdicts

    def _next_sizes(
        self,
        rows: np.ndarray,
        unsure: np.ndarray,
        needs_effort: np.ndarray,
        takes_shortcut: np.ndarray,
        floor: np.ndarray,
    ) -> np.ndarray:
        """Return each row's next probe, in the wider gap beside the undecided ones; NaN if none."""
        safe, upper = self.safe[rows], self.upper[rows]
        has_band = (unsure[0] < upper) & (unsure[1] > safe)
        first, last = np.where(has_band, unsure[0], upper), np.where(has_band, unsure[1], upper)
        with np.errstate(invalid="ignore"):
            is_above = np.isfinite(upper) & (upper - last > first - safe)
            low, high = np.where(is_above, last, safe), np.where(is_above, upper, first)
            if self._measure == "changes":
                return np.where(high - low > 1, np.floor((low + high) / 2), np.nan)
            gap = np.maximum(_RELATIVE_GAP * high, floor)
            coarse = np.where(needs_effort, _COARSE_GAP * last, (last - first) * _COARSE_GAP)
            sizes = np.where(takes_shortcut & ~has_band, high - gap / 2, (low + high) / 2)
            return np.where(high - low > np.maximum(gap, has_band * coarse), sizes, np.nan)
