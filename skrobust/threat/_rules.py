"""What an attacker may do to one column."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from skrobust._support import check_number


@dataclass(frozen=True)
class _Move:
    down: float
    up: float | None = None
    _: KW_ONLY
    integer: bool = False

    def __post_init__(self) -> None:
        check_number(f"The budget `down` of {type(self).__name__}", self.down)
        check_number(f"The budget `up` of {type(self).__name__}", self.up, optional=True)


class Absolute(_Move):
    """A numeric column moves by an amount in its own units.

    Parameters
    ----------
    down : float
        The largest decrease.
    up : float, default=None
        The largest increase. None means the same as `down`.
    integer : bool, default=False
        Whether the column holds whole numbers, and must still do so after the move.

    Examples
    --------
    >>> from skrobust.threat import Absolute
    >>> Absolute(0, 6, integer=True)  # up to six more, never fewer
    Absolute(down=0, up=6, integer=True)
    """


class Relative(_Move):
    """A numeric column moves by a share of each cell's own magnitude.

    Parameters
    ----------
    down : float
        The largest decrease: 0.1 is 10%.
    up : float, default=None
        The largest increase. None means the same as `down`.
    integer : bool, default=False
        Whether the column holds whole numbers, and must still do so after the move.

    Examples
    --------
    >>> from skrobust.threat import Relative
    >>> Relative(0.1)
    Relative(down=0.1, up=None, integer=False)
    """


@dataclass(frozen=True)
class AnyOf:
    """A cell keeps its value or takes any of a set of values.

    It suits categories, booleans, and numeric columns that hold codes.

    Parameters
    ----------
    categories : iterable, default=None
        The values that the attacker may write. None means all that the reference data have.

    Examples
    --------
    >>> from skrobust.threat import AnyOf
    >>> AnyOf(["car", "education"])
    AnyOf(categories=('car', 'education'))
    """

    categories: Iterable[Any] | None = None

    def __post_init__(self) -> None:
        if self.categories is None:
            return
        if not pd.api.types.is_list_like(self.categories):
            raise TypeError(f"AnyOf takes a list of values, got {self.categories!r}.")
        categories = tuple(self.categories)
        if any(pd.isna(value) for value in categories):
            raise ValueError("AnyOf cannot hold a missing value: an attacker does not erase cells.")
        object.__setattr__(self, "categories", categories)


@dataclass(frozen=True)
class Fixed:
    """A column that the attacker cannot change.

    Examples
    --------
    >>> from skrobust.threat import Fixed, ThreatModel
    >>> ThreatModel(0.05, features={"age": Fixed()})
    ThreatModel(epsilon=0.05, features={'age': Fixed()})
    """


Rule = Absolute | Relative | AnyOf | Fixed
