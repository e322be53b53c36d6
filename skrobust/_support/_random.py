"""From scikit-learn's ``random_state`` to generators, seeds and seeded estimators."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state


def generator_from(random_state: Any) -> np.random.Generator:
    """Return a generator of our own. None gives fresh entropy, not the global state."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def seed_from(random_state: Any) -> int:
    """Draw one seed. None gives fresh entropy, not the global state."""
    source = np.random.RandomState() if random_state is None else random_state
    return int(check_random_state(source).randint(2**31 - 1))


def seeded_clone(estimator: Any, rng: np.random.Generator | None = None) -> Any:
    """Return a clone in which each ``random_state`` that was None is drawn from `rng`, or is 0."""
    seeds = {
        name: 0 if rng is None else int(rng.integers(2**31))
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    }
    return clone(estimator).set_params(**seeds)
