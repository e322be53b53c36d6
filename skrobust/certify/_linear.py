"""Linear models, in closed form: each raw column adds to a margin on its own."""

import numpy as np
from scipy import sparse

from skrobust._victim import Kind, Reach, UnsupportedModelError, Victim, linear_scores
from skrobust.certify._prover import BROKEN, ROBUST, STUCK
from skrobust.threat import Region


class LinearProver:
    """Take each column to the reachable value that helps a rival class most."""

    def __init__(self, victim: Victim, region: Region) -> None:
        self._victim, self._region, self._map = victim, region, victim.preprocessing
        weights, offsets = linear_scores(victim.estimator)
        in_single = weights.dtype == np.float32 or victim.as_stored
        if len(weights) == 1:
            weights, offsets = np.vstack([0 * weights, weights]), np.r_[0, offsets]
        if len(weights) != len(victim.classes):
            name = type(victim.estimator).__name__
            raise UnsupportedModelError(f"This {name} has not one score for each class")
        self._weights, self._offsets = weights.astype(np.float64), offsets.astype(np.float64)
        self._sizes = np.abs(self._weights)  # of the terms that the model adds up
        if hasattr(victim.estimator, "support_vectors_"):
            terms = abs(victim.estimator.dual_coef_) @ abs(victim.estimator.support_vectors_)
            self._sizes[1] = terms.toarray() if sparse.issparse(terms) else terms
        source, n_columns = self._map.source, region.values.shape[1]
        self._by_column = sparse.csr_array(
            (np.ones(len(source)), (np.arange(len(source)), source)), (len(source), n_columns)
        )
        # Where several features of a column bend differently, their sum may peak between stops.
        varies = np.bincount(source, self._map.kind != Kind.STEPWISE, n_columns)
        bends = np.bincount(source, self._map.bends, n_columns)
        self._peaks_inside = (varies > 1) & (bends > 0)
        self._peaks_inside[list(region.budget.choices)] = False
        n_terms = len(source) + len(getattr(victim.estimator, "support_", ()))
        self._unit = (n_terms + 8) * float(np.finfo(np.float32 if in_single else float).eps)
        self.cells_per_row = 4 * max(len(source), n_columns)

    def attempt(
        self, rows: np.ndarray, labels: np.ndarray, effort: int, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        region = self._region[rows]
        reach = self._map.reach(region, rows)
        low, high = reach.box()
        scores = reach.clean @ self._weights.T + self._offsets
        sizes = np.maximum(-low, high) @ self._sizes.T + np.abs(self._offsets)
        own = np.arange(len(rows)), labels
        proven = np.ones(len(rows), dtype=bool)
        best, points = np.full(len(rows), -np.inf), region.values.copy()
        for rival in range(len(self._weights)):
            if stop[0]:
                proven[:] = False
                break
            weights = self._weights[rival] - self._weights[labels]
            gains, targets = self._gains(region, reach, weights)
            margin = scores[:, rival] - scores[own]
            rounding = self._unit * (sizes[:, rival] + sizes[own])
            ceilings = gains
            if self._peaks_inside.any():
                loose = (np.where(weights > 0, high, low) - reach.clean) * weights
                ceilings = np.where(self._peaks_inside, loose @ self._by_column, gains)
            proven &= (margin + ceilings.sum(axis=1) < -rounding) | (labels == rival)
            reached = np.where(labels == rival, -np.inf, margin + gains.sum(axis=1) + rounding)
            better = np.flatnonzero((reached >= 0) & (reached > best))
            best[better] = reached[better]
            moved = _fewest(gains[better], (2 * rounding - margin)[better])
            points[better] = np.where(moved, targets[better], region.values[better])
        proven |= (low == high)[:, self._weights.any(axis=0)].all(axis=1)  # even on a tie
        return np.select([proven, best >= 0], [ROBUST, BROKEN], STUCK), points

    def _gains(
        self, region: Region, reach: Reach, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the most that each cell can add to the margin, and the value that does it."""
        gains, targets = np.zeros(region.values.shape), region.values.copy()
        for features, values in [(reach.at_lower, region.lower), (reach.at_upper, region.upper)]:
            gain = ((features - reach.clean) * weights) @ self._by_column
            np.copyto(targets, values, where=gain > gains)
            np.maximum(gains, gain, out=gains)
        for column, stops in reach.stops.items():
            part = weights[:, stops.features]
            before = (part * reach.clean[:, stops.features]).sum(axis=1, keepdims=True)
            gain = np.where(stops.reachable, part @ stops.outputs.T - before, -np.inf)
            better = gain.max(axis=1) > gains[:, column]
            targets[better, column] = stops.values[gain[better].argmax(axis=1)]
            gains[better, column] = gain[better].max(axis=1)
        return gains, targets


def _fewest(gains: np.ndarray, needed: np.ndarray) -> np.ndarray:
    """Mark in each row the fewest gains that add up to what is needed, or all if none do."""
    order = np.argsort(-gains, axis=1, kind="stable")
    ranked = np.take_along_axis(gains, order, axis=1)
    chosen = np.empty(gains.shape, dtype=bool)
    np.put_along_axis(chosen, order, ranked.cumsum(axis=1) - ranked <= needed[:, None], axis=1)
    return chosen
