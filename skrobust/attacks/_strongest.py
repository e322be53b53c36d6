"""Proofs first, then every search that suits the model."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from skrobust._support import Clock, check_n_jobs, check_number
from skrobust._victim import Differentiable, NoGradientError, UnsupportedModelError, is_skorch
from skrobust.attacks._base import BaseAttack
from skrobust.attacks._bins import cut_points, search_bins
from skrobust.attacks._climb import Climb
from skrobust.attacks._deepfool import DeepFool
from skrobust.attacks._neighbours import search_toward_rivals
from skrobust.attacks._pgd import PGD
from skrobust.attacks._target import Target
from skrobust.certify import certify

Stage = Callable[[Target], np.ndarray]


class StrongestAttack(BaseAttack):
    """The best available attack on any classifier: exact where possible, else all that apply.

    It starts with `skrobust.certify.certify`, if that supports the model. The rows that are neither
    proven nor broken then meet, cheapest first, gradient attacks, a search over the bins that they
    can reach, and gradient-free searches. Each counterexample is confirmed by the model's own
    ``predict``. All other rows come back unchanged.

    Parameters
    ----------
    estimator : classifier, default=None
        The victim. A fitted one is used as it is; of an unfitted one, ``fit`` fits a clone. None
        means a logistic regression.
    threat : ThreatModel or float, default=0.1
        What the attacker may do.
    time_limit : float or None, default=60.0
        Seconds for one call of ``transform``; None for no limit. Proofs get at most half. It warns
        if time runs out before every search is done.
    n_jobs : int, default=None
        The number of threads for proofs. None means 1, and -1 all processors.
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
    >>> from sklearn.svm import SVC
    >>> from skrobust.attacks import StrongestAttack
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SVC().fit(X, y)
    >>> X_adv = StrongestAttack(model, threat=0.1, random_state=0).fit_transform(X, y)
    >>> model.score(X_adv, y) < model.score(X, y) - 0.2
    True
    """

    _certifies = True  # off for callers that have run certify themselves

    def __init__(
        self,
        estimator: Any = None,
        threat: Any = 0.1,
        *,
        time_limit: float | None = 60.0,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.threat = threat
        self.time_limit = time_limit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("time_limit", self.time_limit, optional=True)
        check_n_jobs(self.n_jobs)

    def _search(self, target: Target) -> np.ndarray:
        target = replace(target, clock=Clock(self.time_limit))
        points, is_open = self._prove(target)
        if not is_open.any():
            return points
        with suppress(NoGradientError, UnsupportedModelError):
            target = replace(target, differentiable=Differentiable(target.victim, target.region))
        stages = list(_stages(target))
        progress = tqdm(stages, "StrongestAttack", leave=None, disable=not self.verbose)
        for index, stage in enumerate(progress):
            for part in target.chunks(np.flatnonzero(is_open)):
                if target.is_late:
                    break
                chunk = replace(target[part], seed=target.seed + index)
                found = chunk.region.project(stage(chunk))
                broken = chunk.is_wrong(found)
                points[part[broken]], is_open[part[broken]] = found[broken], False
        if target.is_late and is_open.any():
            warnings.warn(
                f"StrongestAttack reached time_limit={self.time_limit} with {is_open.sum()} rows "
                "not fully searched. With more time it may break more of them.",
                stacklevel=2,
            )
        return points

    def _prove(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        """Return the counterexamples known without a search, and which rows are still open."""
        if self._certifies and not is_skorch(target.victim.estimator):
            with suppress(UnsupportedModelError):
                return self._certify(target)
        points, is_open = np.array(target.region.values, order="C"), target.region.attacked.copy()
        for part in target.chunks(np.flatnonzero(is_open)):
            is_open[part] = ~target.is_wrong(points[part], part)
        return points, is_open

    def _certify(self, target: Target) -> tuple[np.ndarray, np.ndarray]:
        victim, region = target.victim, target.region
        classes = victim.classes[np.unique(target.labels[region.attacked])].tolist()
        certificate = certify(
            victim.model,
            victim.table.source,
            victim.classes[target.labels],
            replace(region.budget, attacked_classes=tuple(classes)),
            time_limit=None if self.time_limit is None else self.time_limit / 2,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        points = np.array(victim.table.schema.encode(certificate.X_adv), order="C")
        points[~region.attacked] = region.values[~region.attacked]
        return points, certificate.undecided & region.attacked


def _stages(target: Target) -> Iterator[Stage]:
    has_gradients = target.differentiable is not None
    if has_gradients:
        yield PGD(n_restarts=0)._descend
        yield DeepFool(threat=0, n_steps=20, n_candidates=3)._descend
        yield PGD(n_restarts=min(max(len(target.victim.classes) - 1, 4), 9))._descend
    if cuts := cut_points(target):
        yield partial(search_bins, cuts)
    yield partial(_search_from, False)
    if has_gradients:
        yield PGD(n_steps=100, step_size=0.05, n_restarts=3)._descend
    yield partial(search_toward_rivals, target)
    yield from [partial(_search_from, True)] * (1 if has_gradients and not cuts else 4)


def _search_from(random_start: bool, target: Target) -> np.ndarray:
    rng, region = np.random.default_rng(target.seed), target.region
    start = region.at(rng.random(region.values.shape[1:])) if random_start else None
    n_queries = int(np.clip(8 * region.budget.movable.sum(), 200, 2400))
    return Climb(target, start).search(n_queries, rng)
