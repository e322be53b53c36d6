"""A tree model restated over the raw columns that move, in the arrays that the kernels read.

Each such column is a *slot*. An ordered slot's tests are ``raw value <= cut``. Any other slot is
parted into cells, on each of which all its tests are constant, and its tests are sets of cells.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skrobust._victim import (
    Ensemble,
    Kind,
    Preprocessing,
    UnsupportedModelError,
    column_limits,
    piece_ends,
)
from skrobust.certify._box import NODE
from skrobust.threat import Region

MAX_TESTS_TIMES_CELLS = 2**30
_LARGEST = np.finfo(float).max


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells of a column: cell i has the raw values from ``first[i]`` to ``last[i]``."""

    first: np.ndarray
    last: np.ndarray

    def of(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.last[:-1], values)


@dataclass(frozen=True, eq=False)
class Layout:
    """The `nodes`, the raw column of each slot, and the `cells` of the slots that have them.

    A set of cells is a run of 64-bit words. A test's run starts at ``masks[node.mask]``, and a
    slot's in a row's domain is from ``words[slot]`` to ``words[slot + 1]``.
    """

    nodes: np.ndarray
    edges: np.ndarray
    masks: np.ndarray
    words: np.ndarray
    columns: np.ndarray
    cells: dict[int, Cells]

    @classmethod
    def of(cls, ensemble: Ensemble, steps: Preprocessing, region: Region) -> Self:
        nodes, edges = _feature_tests(ensemble)
        splits = ensemble.splits
        source = steps.source[ensemble.feature[splits]]
        columns = np.intersect1d(steps.moving_columns(region), source).astype(np.intp)
        by_column = np.argsort(source, kind="stable")
        starts, stops = np.searchsorted(source[by_column], [columns, columns + 1])
        tests = [splits[by_column[start:stop]] for start, stop in zip(starts, stops, strict=True)]
        partitions = _partitions(ensemble, steps, region, columns.tolist(), tests)
        masks, words, cells = [np.empty(0, np.uint64)], [0], {}
        for slot, (column, members) in enumerate(zip(columns, tests, strict=True)):
            nodes["slot"][members], partition, n_words = slot, partitions[slot], 0
            if isinstance(partition, Cells):
                cells[slot] = partition
                sets, which = _sets(ensemble, steps, column, members, partition)
                n_words = sets.shape[1]
                nodes["mask"][members] = sum(map(len, masks)) + which * n_words
                nodes["cut"][members] = _first_change(sets)[which]
                masks.append(sets.ravel())
            else:
                nodes["cut"][members] = partition
            words.append(words[-1] + n_words)
        return cls(nodes, edges, np.concatenate(masks), np.array(words), columns, cells)

    def boxes(self, region: Region) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return per row and slot the clean, least and greatest value or cell, and the domains."""
        clean = region.values.take(self.columns, axis=1)
        lower, upper = region.budget.interval(clean, region.attacked, self.columns)
        domains = np.empty((len(clean), self.words[-1]), dtype=np.uint64)
        for slot, cells in self.cells.items():
            every = np.arange(len(cells.last))
            own, low, high = (cells.of(side[:, [slot]]) for side in (clean, lower, upper))
            reached = (low <= every) & (every <= high)
            if self.columns[slot] in region.budget.choices:
                options = cells.of(region.budget.choices[self.columns[slot]])
                reached &= np.isin(every, options) | (every == own)
            domains[:, self.words[slot] : self.words[slot + 1]] = _packed(reached)
            present = ~np.isnan(clean[:, slot])
            for side, cell in [(clean, own), (lower, low), (upper, high)]:
                side[present, slot] = cell[present, 0]
        return clean, np.ascontiguousarray(lower), np.ascontiguousarray(upper), domains

    def rows(self, region: Region, points: np.ndarray) -> np.ndarray:
        """Turn the kernels' `points`, a value or cell for each slot, into encoded rows."""
        for slot, cells in self.cells.items():
            own, column = region.values[:, self.columns[slot]], self.columns[slot]
            cell = np.nan_to_num(points[:, slot]).astype(np.intp)
            moved = np.clip(own, cells.first[cell], cells.last[cell])
            if column in region.budget.choices:
                options = region.budget.choices[column]
                option = options.take(np.searchsorted(options, cells.first[cell]), mode="clip")
                moved = np.where(np.abs(moved - own) > 0, option, own)
            points[:, slot] = moved
        whole = region.budget.integer[self.columns]
        points[:, whole] = np.floor(points[:, whole])
        if len(self.columns) == region.values.shape[1]:
            return points
        rows = region.values.copy()
        rows[:, self.columns] = points
        return rows


def _feature_tests(ensemble: Ensemble) -> tuple[np.ndarray, np.ndarray]:
    nodes = np.zeros(len(ensemble.left), NODE)
    for name in ("left", "right", "parent", "feature", "threshold", "missing_left"):
        nodes[name] = getattr(ensemble, name)
    nodes["slot"] = nodes["mask"] = nodes["edges"] = -1
    # Each node's edges end with infinity, which nothing is above.
    edges = [np.append(points, np.inf) for points in ensemble.edges.values()]
    nodes["edges"][list(ensemble.edges)] = np.cumsum([0, *map(len, edges)])[:-1]
    return nodes, np.concatenate([np.empty(0), *edges])


def _partitions(
    ensemble: Ensemble,
    steps: Preprocessing,
    region: Region,
    columns: list[int],
    tests: list[np.ndarray],
) -> list[np.ndarray | Cells]:
    """Return for each slot the cuts of its tests, or else its cells."""
    partitions: dict[int, np.ndarray | Cells] = {}
    pending, problems = [], []
    has_edges = np.isin(np.arange(len(ensemble.left)), list(ensemble.edges))
    for column, members in zip(columns, tests, strict=True):
        features, thresholds = ensemble.feature[members], ensemble.threshold[members]
        is_plain = not has_edges[members].any() and column not in region.budget.choices
        if is_plain and (steps.kind[features] == Kind.IDENTITY).all():
            partitions[column] = _whole(thresholds, region, column)
        elif (listed := steps.listed_values(column, region)) is not None:
            partitions[column] = Cells(listed, listed)
        else:
            lower, upper = column_limits(region, column)
            low, high = np.nanmin(lower), np.nanmax(upper)
            breaks = steps.breaks(column, low, high)
            pairs = [features + 1j * np.clip(thresholds, -_LARGEST, _LARGEST)]
            for node in members[has_edges[members]]:
                edges = ensemble.edges[node]
                pairs.append(ensemble.feature[node] + 1j * edges[np.isfinite(edges)])
            distinct, which = np.unique(np.concatenate(pairs), return_inverse=True)
            ends = np.tile(piece_ends(breaks, low, high), len(distinct))
            problems.append(np.vstack([ends, np.repeat(distinct, len(breaks) + 1)]))
            is_plain &= (steps.kind[features] < Kind.STEPWISE).all()  # an encoder may give NaN
            pending.append((column, low, high, breaks, which if is_plain else None))
    if problems:  # all columns at once, since each call to a Pipeline is slow
        *limits, pairs = np.hstack(problems)
        answers = steps.cuts(np.real(pairs).astype(np.intp), np.imag(pairs), np.real(limits))
        bounds = np.cumsum([problem.shape[1] for problem in problems])[:-1]
        for (column, low, high, breaks, which), below, cuts in zip(
            pending, *(np.split(answer, bounds) for answer in answers), strict=True
        ):
            if which is not None and not len(breaks) and (below | (cuts == high)).all():
                partitions[column] = _whole(np.where(below, cuts, -np.inf)[which], region, column)
            else:
                cuts = np.unique(_whole(np.append(cuts, breaks), region, column))
                partitions[column] = Cells(*piece_ends(cuts[cuts < high], low, high))
    return [partitions[column] for column in columns]


def _whole(cuts: np.ndarray, region: Region, column: int) -> np.ndarray:
    """In a column of whole numbers, raise cuts until each interval above one starts on a number."""
    if not region.budget.integer[column]:
        return cuts
    return np.maximum(cuts, np.nextafter(np.floor(cuts) + 1, -np.inf))


def _sets(
    ensemble: Ensemble, steps: Preprocessing, column: int, members: np.ndarray, cells: Cells
) -> tuple[np.ndarray, np.ndarray]:
    """Return the cells that go left in each distinct test, and which test each node has."""
    keys = ensemble.feature[members] + 1j * np.clip(
        ensemble.threshold[members], -_LARGEST, _LARGEST
    )
    keys = np.where(ensemble.missing_left[members], keys + 0.5, keys)
    keys = np.where(np.isin(members, list(ensemble.edges)), -1.0 - members, keys)
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) * len(cells.first) > MAX_TESTS_TIMES_CELLS:
        raise UnsupportedModelError(
            f"The trees have {len(first)} tests that part {steps.table.schema.describe(column)} "
            f"into {len(cells.first)} cells in no order, which is too many"
        )
    outputs = steps.probe(column, cells.first).T
    tests = members[first]
    positions = np.searchsorted(steps.features_of(column), ensemble.feature[tests])
    batches = np.array_split(np.arange(len(tests)), 1 + len(tests) * len(cells.first) // 2**22)
    sets = [_packed(ensemble.goes_left(tests[at], outputs[positions[at]])) for at in batches]
    return np.concatenate(sets), which


def _packed(members: np.ndarray) -> np.ndarray:
    padded = np.pad(members, [(0, 0), (0, -members.shape[1] % 64)])
    return np.packbits(padded, axis=1, bitorder="little").view("<u8").astype(np.uint64)


def _first_change(sets: np.ndarray) -> np.ndarray:
    """Return the last cell before each set changes. It places the test, for the heuristics only."""
    differences = np.where(sets[:, :1] & 1, ~sets, sets)
    word = (differences != 0).argmax(axis=1)
    bits = differences[np.arange(len(sets)), word]
    return 64.0 * word + np.bitwise_count(~bits & (bits - 1)) - 1
