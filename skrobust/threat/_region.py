"""Where the attacker can take each row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from skrobust.threat._budget import Budget


@dataclass(frozen=True, eq=False)
class Region:
    """The set of encoded rows that each of `values` can be turned into.

    It is a product over the columns. A cell reaches:

    - nothing but itself, if it is missing or its row is not `attacked`;
    - itself and ``budget.choices[column]``, in an `AnyOf` column (the limits are their hull);
    - the whole numbers from `lower` to `upper`, where ``budget.integer``;
    - otherwise every float64 from `lower` to `upper`, both included.

    The limits are computed on first use, so slice a large region before working on it.
    """

    budget: Budget
    values: np.ndarray
    attacked: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Self:
        # take is faster on narrow tables, but would first copy a table stored by column.
        by_position = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        can_take = by_position and self.values.flags.c_contiguous
        values = self.values.take(rows, axis=0) if can_take else self.values[rows]
        return type(self)(self.budget, values, self.attacked[rows])

    @cached_property
    def _limits(self) -> tuple[np.ndarray, np.ndarray]:
        return self.budget.interval(self.values, self.attacked)

    @property
    def lower(self) -> np.ndarray:
        return self._limits[0]

    @property
    def upper(self) -> np.ndarray:
        return self._limits[1]

    def project(self, proposals: np.ndarray) -> np.ndarray:
        """Return the nearest reachable rows. A NaN proposal leaves its cell as it was."""
        points = np.clip(proposals, self.lower, self.upper)
        np.copyto(points, self.values, where=np.isnan(points))
        points[:, self.budget.integer] = np.rint(points[:, self.budget.integer])
        for column, options in self.budget.choices.items():
            wanted, own = points[:, column], self.values[:, column]
            nearest = options[np.searchsorted((options[1:] + options[:-1]) / 2, wanted)]
            is_closer = np.abs(nearest - wanted) < np.abs(own - wanted)
            points[:, column] = np.where(is_closer, nearest, own)
        return points

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Tell for each row whether its point is reachable."""
        same = (self.project(points) == points) | (np.isnan(points) & np.isnan(self.values))
        return same.all(axis=1)

    def at(self, shares: np.ndarray) -> np.ndarray:
        """Map numbers from 0 to 1 onto each cell's reachable values, evenly."""
        spread = self.upper - self.lower + self.budget.integer
        points = self.lower + shares * spread
        points[:, self.budget.integer] = np.floor(points[:, self.budget.integer])
        shares = np.broadcast_to(shares, points.shape)
        for column, options in self.budget.choices.items():
            own = self.values[:, column]
            n_options = len(options) + ~np.isin(own, options)
            picked = np.minimum(shares[:, column] * n_options, n_options - 1).astype(np.intp)
            points[:, column] = np.where(
                picked < len(options), options.take(picked, mode="clip"), own
            )
        return np.clip(points, self.lower, self.upper, out=points)

    def sample(self, rng: np.random.Generator) -> np.ndarray:
        """Draw one reachable point per row, uniformly."""
        return self.at(rng.random(self.values.shape))

    def storable(self, points: np.ndarray, dtypes: list[np.dtype]) -> np.ndarray:
        """Move reachable `points` to reachable neighbours that integer and float32 columns hold.

        Rounding is away from the clean cell where the region allows, so that an adversarial row
        usually stays adversarial. Callers check that it does, and otherwise keep the exact point,
        for which `Table.restore` widens the column.
        """
        points = points.copy()
        for dtype in set(dtypes) - {np.dtype(np.float64)}:
            columns = [index for index, other in enumerate(dtypes) if other == dtype]
            wanted, own = points[:, columns], self.values[:, columns]
            below, above = _neighbours(wanted, dtype)
            below_fits, above_fits = (
                below >= self.lower[:, columns],
                above <= self.upper[:, columns],
            )
            goes_up = np.where(wanted > own, above_fits, ~below_fits)
            points[:, columns] = np.where(goes_up, above, below)
        return self.project(points)


def _neighbours(values: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest values of `dtype` at or below, and at or above, `values`."""
    limits = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    values = np.clip(values, float(limits.min), float(limits.max))
    if dtype.kind != "f":
        return np.floor(values), np.ceil(values)
    nearest = values.astype(dtype)
    below = np.where(nearest > values, np.nextafter(nearest, limits.min), nearest)
    above = np.where(nearest < values, np.nextafter(nearest, limits.max), nearest)
    return below.astype(np.float64), above.astype(np.float64)
