"""The extent of each cell: an interval of numbers, and perhaps the blank."""

from typing import Any, NamedTuple

import numpy as np


class Cells(NamedTuple):
    """Arrays of one shape. `lower` and `upper` are NaN where a cell can hold no number."""

    lower: np.ndarray
    upper: np.ndarray
    may_be_missing: np.ndarray

    @property
    def is_empty(self) -> np.ndarray:
        return np.isnan(self.lower) & ~self.may_be_missing

    def at(self, columns: Any) -> "Cells":
        return Cells(*(side[:, columns] for side in self))

    def of_rows(self, rows: Any) -> "Cells":
        return Cells(*(side[rows] for side in self))

    def hold(self, values: np.ndarray) -> np.ndarray:
        """Tell which of `values` lie in their cell's extent."""
        inside = (self.lower <= values) & (values <= self.upper)
        return inside | (np.isnan(values) & self.may_be_missing)

    def may_leave(self, values: np.ndarray) -> np.ndarray:
        """Tell which cells can hold something else than `values`."""
        other_number = (self.lower < values) | (self.upper > values) | self.may_be_missing
        return np.where(np.isnan(values), ~np.isnan(self.lower), other_number)

    def intersect(self, other: "Cells") -> "Cells":
        lower, upper = np.maximum(self.lower, other.lower), np.minimum(self.upper, other.upper)
        meet = lower <= upper
        return Cells(
            np.where(meet, lower, np.nan),
            np.where(meet, upper, np.nan),
            self.may_be_missing & other.may_be_missing,
        )
