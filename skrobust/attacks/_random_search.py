"""A search that needs nothing of a model but its predictions."""

from functools import partial
from typing import Any

import numpy as np

from skrobust._support import check_number
from skrobust.attacks._base import BaseAttack
from skrobust.attacks._climb import CANDIDATES_PER_CALL, Climb, sweep_values
from skrobust.attacks._target import Target
from skrobust.threat._region import Region

# Most adversarial rows lie on the faces of the region, but trees and bins hide some inside.
_SHARE_AT_LIMITS = 0.75


class RandomSearch(BaseAttack):
    """Gradient-free search, for any classifier.

    It first tries the limits of one column after another, then redraws random sets of columns.
    A change is kept unless it raises the lead of the true class, which is read from
    ``decision_function`` or ``predict_proba``. With ``predict`` alone the search is a random walk.
    A row stops as soon as it is misclassified.

    Parameters
    ----------
    estimator : classifier, default=None
        The victim. A fitted one is used as it is; of an unfitted one, ``fit`` fits a clone. None
        means a logistic regression.
    threat : ThreatModel or float, default=0.1
        What the attacker may do.
    n_queries : int, default=300
        The most variants tried per row.
    random_state : int, RandomState or None, default=None
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    estimator_ : classifier
        The fitted victim.
    n_features_in_ : int
    feature_names_in_ : ndarray of str

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from skrobust.attacks import RandomSearch
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KNeighborsClassifier().fit(X, y)
    >>> X_adv = RandomSearch(model, threat=0.1, random_state=0).fit_transform(X, y)
    >>> model.score(X_adv, y) < model.score(X, y) - 0.2
    True
    """

    def __init__(
        self,
        estimator: Any = None,
        threat: Any = 0.1,
        *,
        n_queries: int = 300,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.threat = threat
        self.n_queries = n_queries
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("n_queries", self.n_queries, low=1, integer=True)

    def _propose(self, target: Target) -> np.ndarray:
        rng = np.random.default_rng(target.seed)
        budget, climb, left = target.region.budget, Climb(target), self.n_queries
        movable = np.flatnonzero(budget.movable)
        sweep_cost = sum(len(sweep_values(budget, column)) for column in movable)
        if target.victim.has_scores and sweep_cost <= 0.7 * left:
            left -= sweep_cost
            for column in rng.permutation(movable):
                climb.sweep(column)
        while left > 0 and len(climb.active):
            climb.attempt(partial(_redraw, rng, min(left, CANDIDATES_PER_CALL)))
            left -= CANDIDATES_PER_CALL
        return climb.points


def _redraw(rng: np.random.Generator, count: int, region: Region, points: np.ndarray) -> np.ndarray:
    """Return `count` variants of the points, each with from one to all movable columns redrawn."""
    movable = np.flatnonzero(region.budget.movable)
    candidates = np.repeat(points[None], count, axis=0)
    for candidate in candidates:
        size = min(int((len(movable) + 1) ** rng.random() * 1.5), len(movable))
        columns = rng.choice(movable, size, replace=False)
        shares = rng.random(points.shape[1])
        at_limit = rng.random(points.shape[1]) < _SHARE_AT_LIMITS
        at_limit[list(region.budget.choices)] = False
        candidate[:, columns] = region.at(np.where(at_limit, shares.round(), shares))[:, columns]
    return candidates
