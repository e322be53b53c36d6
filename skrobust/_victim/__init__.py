"""One view of a fitted model: its final estimator, and what the steps before it do per column."""

from skrobust._victim._preprocessing import Preprocessing, Reach, Stops
from skrobust._victim._steps import Kind
from skrobust._victim._unwrap import UnsupportedModelError, defined_by, unwrap
from skrobust._victim._view import Victim

__all__ = [
    "Kind",
    "Preprocessing",
    "Reach",
    "Stops",
    "UnsupportedModelError",
    "Victim",
    "defined_by",
    "unwrap",
]
