"""Split the raw range of each column at the breakpoints of its steps.

A step knows its breakpoints in terms of its own input, such as the edges of bins that follow a
scaler. They are pulled back to raw values by bisection, one step after the other: the breakpoints
of the earlier steps leave stretches on which the next step's input is monotone.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from skrobust._victim._steps._bisect import find_crossings
from skrobust._victim._steps._maps import Kind, around
from skrobust._victim._steps._pieces import ragged_ranges
from skrobust._victim._steps._trace import Link, Transform

if TYPE_CHECKING:
    from skrobust._victim._steps._preprocessing import Preprocessing


class Stretches(NamedTuple):
    """The raw range of a column from `low` to `high`, cut right after each of the sorted `cuts`."""

    low: float
    high: float
    cuts: np.ndarray = np.empty(0)

    @property
    def ends(self) -> np.ndarray:
        """The first and last value of each stretch, with shape (2, n_stretches)."""
        first = np.append(self.low, np.nextafter(self.cuts, np.inf))
        return np.array([first, np.append(self.cuts, self.high)])

    def cut(self, cuts: np.ndarray) -> Self:
        inside = cuts[(self.low <= cuts) & (cuts < self.high)]
        return self._replace(cuts=np.union1d(self.cuts, inside)) if len(inside) else self


def pair_with_stretches(
    stretches: dict[int, Stretches], columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each entry of `columns` with each stretch of that column.

    Return each pair's index in `columns`, and its ends, with shape (2, n_pairs).
    """
    distinct, which = np.unique(columns, return_inverse=True)
    ends = [stretches[column].ends for column in distinct.tolist()]
    counts = np.array([part.shape[1] for part in ends], dtype=np.intp)
    owners, index = ragged_ranges((np.cumsum(counts) - counts)[which], counts[which])
    return owners, np.hstack([np.empty((2, 0)), *ends])[:, index]


def split_at_breakpoints(
    steps: "Preprocessing", stretches: dict[int, Stretches]
) -> dict[int, Stretches]:
    """Cut each range until every feature is monotone, and every STEPWISE one constant."""
    stretches = dict(stretches)
    # One search serves all the columns of a step, since each call to a Pipeline is slow.
    by_step: dict[tuple[int, Transform], dict[tuple[int, int], tuple[int, Link]]]
    by_step = defaultdict(dict)
    for column in stretches:
        for lineage in steps.lineages_of(column):
            for depth, link in enumerate(lineage.links):
                if len(link.map.breakpoints) or link.map.limited_domain:
                    by_step[depth, link.after][column, id(link.map)] = column, link
    for key in sorted(by_step, key=lambda key: key[0]):
        links = list(by_step[key].values())
        _pull_back(steps, [pair for pair in links if len(pair[1].map.breakpoints)], stretches)
        _require_defined(steps, [pair for pair in links if pair[1].map.limited_domain], stretches)
    return stretches


def _pull_back(
    steps: "Preprocessing", links: list[tuple[int, Link]], stretches: dict[int, Stretches]
) -> None:
    """Add the raw values at which the inputs of one step cross its breakpoints."""
    if not steps.rounds_input:
        for column, link in links:
            if link.input_kind == Kind.IDENTITY:
                stretches[column] = stretches[column].cut(link.map.breakpoints)
        links = [pair for pair in links if pair[1].input_kind != Kind.IDENTITY]
    if not links:
        return
    breakpoints = [_as_compared(link.map.breakpoints, steps.rounds_input) for _, link in links]
    counts = [len(part) for part in breakpoints]
    columns = np.repeat([column for column, _ in links], counts)
    positions = np.repeat([link.map.position for _, link in links], counts)
    owners, ends = pair_with_stretches(stretches, columns)
    inputs = _function(steps, links[0][1].before, columns[owners], positions[owners])
    crossings = find_crossings(inputs, np.concatenate(breakpoints)[owners], ends)
    for column in np.unique(columns).tolist():
        stretches[column] = stretches[column].cut(crossings.last[columns[owners] == column])


def _as_compared(breakpoints: np.ndarray, is_single_precision: bool) -> np.ndarray:
    """Allow for NumPy's rounding of a Python float before it is compared with a float32."""
    if not is_single_precision:
        return breakpoints
    with np.errstate(over="ignore"):
        rounded = [around(breakpoints.astype(dtype)) for dtype in (np.float32, np.float16)]
    return np.unique(np.concatenate([breakpoints, *rounded]))


def _require_defined(
    steps: "Preprocessing", links: list[tuple[int, Link]], stretches: dict[int, Stretches]
) -> None:
    """Refuse a range that leaves a step's domain. Each domain is an interval, so the ends tell."""
    if not links:
        return
    columns = np.array([column for column, _ in links])
    outputs = np.array([link.output for _, link in links])
    owners, ends = pair_with_stretches(stretches, columns)
    function = _function(steps, links[0][1].after, columns[owners], outputs[owners])
    pairs = np.tile(np.arange(len(owners)), 2)
    for owner in owners[pairs[~np.isfinite(function(pairs, ends.ravel()))]][:1]:
        column, link = links[owner]
        low, high, _ = stretches[column]
        raise ValueError(
            f"The threat takes {steps.table.schema.describe(column)} to values from {low} to "
            f"{high}, for some of which {link.name} is undefined. Give it bounds."
        )


def _function(
    steps: "Preprocessing", compute: Transform, columns: np.ndarray, positions: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """Return f(i, x): column ``positions[i]`` of an inner table, when ``columns[i]`` is x."""
    return lambda at, x: steps.evaluate_inside(compute, columns[at], positions[at], x)
