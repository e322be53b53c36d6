"""Trees and ensembles: prepare the kernels' arrays, and settle near ties by asking the model."""

import math

import numpy as np

from skrobust._victim import Ensemble, Victim, read_trees
from skrobust.certify._box import search_tree
from skrobust.certify._branch_and_bound import TOO_CLOSE, search_ensemble
from skrobust.certify._layout import Layout
from skrobust.certify._prover import BROKEN, OPEN, ROBUST, STUCK
from skrobust.threat import Region

_FIRST_ALLOWANCE = 64


class TreeProver:
    """Walk a single tree; branch and bound over an ensemble."""

    def __init__(self, victim: Victim, region: Region) -> None:
        self._victim, self._region = victim, region
        ensemble = read_trees(victim)
        self._layout = layout = Layout.of(ensemble, victim.preprocessing, region)
        self._trees = (layout.nodes, layout.edges, layout.masks, layout.words)
        self._repeatable = ensemble.repeatable
        self._leaf_labels = None
        if len(ensemble.roots) == 1 and not ensemble.error.any():
            self._leaf_labels = ensemble.value.argmax(axis=1)
        value, error, base = _whole_scores(ensemble)
        self._scores = (ensemble.roots, ensemble.outputs, value, error, base)
        n_added = np.sort(np.bincount(ensemble.outputs + 1))[-2:].sum()
        self._doubt = int(2 * n_added * (error.max() + 1))
        n_features = len(victim.preprocessing.source)
        self.cells_per_row = n_features + 6 * region.values.shape[1] + 8 * int(layout.words[-1])

    def attempt(
        self, rows: np.ndarray, labels: np.ndarray, effort: int, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        n_refuted = np.zeros(len(rows), dtype=np.intp)
        verdicts, points = self._search(rows, labels, n_refuted, effort, stop)
        for _ in range(2**effort):
            close = np.flatnonzero(verdicts == TOO_CLOSE)
            if not len(close) or stop[0]:
                break
            fooled = self._victim.predict(points[close], rows[close]) != labels[close]
            verdicts[close[fooled]] = BROKEN
            if len(again := close[~fooled]):
                n_refuted[again] += 1
                verdicts[again], points[again] = self._search(
                    rows[again], labels[again], n_refuted[again], effort, stop
                )
        verdicts[verdicts == TOO_CLOSE] = OPEN
        if not self._repeatable:
            verdicts[(verdicts == ROBUST) & (n_refuted > 0)] = STUCK
        return verdicts, points

    def _search(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        n_refuted: np.ndarray,
        effort: int,
        stop: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        region = self._region[rows]
        features = self._victim.preprocessing.transform(region.values, rows)
        features = np.require(features, requirements=["C", "W"])  # one compiled version serves all
        boxes = self._layout.boxes(region)
        if self._leaf_labels is not None:
            found = search_tree(*self._trees, self._leaf_labels, features, boxes, labels, stop)
        else:
            allowance = min(_FIRST_ALLOWANCE * 4**effort, 2**62)
            found = search_ensemble(
                *(*self._trees, self._scores, self._doubt),
                *(features, boxes, labels, n_refuted, allowance, stop),
            )
        verdicts, points = found[0], region.values  # the slice is our own copy
        moved = np.flatnonzero((verdicts == BROKEN) | (verdicts == TOO_CLOSE))
        points[moved] = self._layout.rows(region[moved], found[1].take(moved, axis=0))
        return verdicts, points


def _whole_scores(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return values, errors and base in a unit so small that its rounding is far below the model's.

    An odd error marks a leaf that the model may round unlike another with the same lead.
    """
    scale = 2.0 ** (58 - math.ceil(math.log2(ensemble.magnitude + 1)))
    value, error, base = (
        (x * scale).astype(np.int64) & ~1 for x in (ensemble.value, ensemble.error, ensemble.base)
    )
    is_hard_vote = ensemble.outputs[0] < 0 and np.count_nonzero(value, axis=1).max() <= 1
    return value, np.where(ensemble.error > 0, error + (10 if is_hard_vote else 11), 0), base
