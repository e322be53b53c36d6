"""Search from where a row comes closest to rows of other classes."""

import numpy as np
from scipy.spatial.distance import cdist

from skrobust.attacks._climb import CANDIDATES_PER_CALL, Climb
from skrobust.attacks._target import Target

_MAX_GUIDES = 1000
_N_QUERIES = 200


def search_toward_rivals(everyone: Target, target: Target) -> np.ndarray:
    """Pull each row toward its nearest guides: rows of `everyone` predicted as another class.

    This gives a direction where the scores are flat, as those of nearest neighbours are.
    """
    rng, region = np.random.default_rng(target.seed), target.region
    guides = everyone[rng.permutation(len(everyone))[:_MAX_GUIDES]]
    values = guides.region.values
    origin = np.fmin.reduce(values)
    spread = np.fmax.reduce(values) - origin
    weights = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    distances = cdist(
        *(np.nan_to_num((part - origin) * weights) for part in (region.values, values))
    )
    distances[target.labels[:, None] == target.victim.predict(values, guides.rows)] = np.inf
    nearest = distances.argsort(axis=1)[:, :CANDIDATES_PER_CALL]

    climb = Climb(target)
    climb.attempt(
        lambda reach, _: np.array([reach.project(values[at]) for at in nearest[climb.active].T])
    )
    return climb.search(_N_QUERIES, rng)
