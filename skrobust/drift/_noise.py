"""Measurement noise."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri
from sklearn.utils import check_random_state

from skrobust._support import check_number
from skrobust.drift._base import BaseDrift, per_column


class NoiseDrift(BaseDrift):
    """Add Gaussian noise in proportion to each column's standard deviation.

    A row's noise is a function of its numbers and the seed. It is the same in any batch and any
    order, and rows with equal numbers get equal noise.

    Parameters
    ----------
    std : float, default=0.25
        The noise's standard deviation, as a share of the column's in the data given to `fit`.
    severity : float, default=1.0
        A factor on the noise: 0 is none.
    columns : list, default=None
        The names or positions of the columns that drift. None means all numeric ones.
    random_state : int or RandomState, default=None
        Seeds the noise, once, in `fit`.

    Attributes
    ----------
    columns_ : ndarray
        The positions of the columns that drift.
    std_ : ndarray
        Their standard deviations.

    Examples
    --------
    >>> from skrobust.drift import NoiseDrift
    >>> X = [[1.0], [2.0], [3.0]]
    >>> drift = NoiseDrift(random_state=0).fit(X)
    >>> drift.transform(X)[2] == drift.transform(X[2:])[0]
    array([ True])
    """

    def __init__(
        self,
        std: float = 0.25,
        *,
        severity: float = 1.0,
        columns: Any = None,
        random_state: Any = None,
    ) -> None:
        self.std = std
        self.severity = severity
        self.columns = columns
        self.random_state = random_state

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("std", self.std)

    def _learn(self, chosen: np.ndarray) -> None:
        self.std_ = per_column(np.nanstd, chosen)
        seed = np.random.RandomState() if self.random_state is None else self.random_state
        self._keys = check_random_state(seed).randint(2**64, size=self.n_features_in_, dtype="u8")

    def _move(self, chosen: np.ndarray, values: np.ndarray) -> np.ndarray:
        bits = (np.nan_to_num(values) + 0.0).view(np.uint64)  # adding 0 turns -0.0 into 0.0
        row_keys = _scrambled(bits ^ self._keys).sum(axis=1, keepdims=True)
        uniform = ((_scrambled(row_keys + self._keys[self.columns_]) >> 12) + 0.5) / 2**52
        return chosen + self.severity * self.std * self.std_ * ndtri(uniform)


def _scrambled(keys: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(keys.ravel()).reshape(keys.shape)
