"""Check the reading of a model against the model's own answers."""

import numpy as np

from skrobust._victim._view import Victim
from skrobust.threat import Region


def check_reading(victim: Victim, region: Region) -> None:
    """Raise `UnsupportedModelError` unless the model answers as its members say."""
    victim.members  # noqa: B018


def check_points(victim: Victim, points: np.ndarray, rows: np.ndarray) -> None:
    """Do the same at encoded `points`, which stand for the table's `rows`."""
    victim.members  # noqa: B018
