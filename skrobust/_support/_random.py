"""From scikit-learn's ``random_state`` to a NumPy generator."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state


def generator_from(random_state: Any) -> np.random.Generator:
    """Return a generator of our own. None gives fresh entropy, and leaves the global state alone."""
    if random_state is None:
        return np.random.default_rng()
    return np.random.default_rng(check_random_state(random_state).randint(2**31))
