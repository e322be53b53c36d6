"""Growing trees one after another in the same memory, on one thread or several."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from skrobust._support import ThreadMap
from skrobust.ensemble._boosting import _records as records
from skrobust.ensemble._boosting._growth import (
    add_tree_to_scores,
    finish_tree,
    grow_serially,
    judge_split,
    search_new_leaves,
    start_groups,
    start_tree,
)
from skrobust.ensemble._boosting._histogram import BIN_WIDTH
from skrobust.ensemble._boosting._partition import PARTS_PER_GROUP, partition_groups
from skrobust.ensemble._boosting._records import Cells, Growth, TreeLimits

_ROWS_PER_GROUP = 2**15  # at the root. A group's gradients then fit in the second-level cache.
_MIN_CELLS_FOR_THREADS = 1_000_000  # about a millisecond; less is not worth waking a thread for
_COST_OF_GROUP = 30  # what partitioning a group costs beyond its rows, in rows


class Threads:
    """Shares out ranges of work. No sum spans two ranges, so any count gives one result."""

    def __init__(self, thread_map: ThreadMap, count: int) -> None:
        self.map, self.count = thread_map, count

    def run(self, work: Callable[[int, int], None], n_items: int) -> None:
        """Call ``work(first, last)`` on equal ranges that cover `n_items`."""
        self._run(work, [n_items * share // self.count for share in range(self.count + 1)])

    def run_by_size(self, work: Callable[[int, int], None], sizes: np.ndarray) -> None:
        """Likewise, on ranges of items whose `sizes` add up to about the same."""
        ends = sizes.cumsum()
        shares = np.arange(1, self.count) * (ends[-1] / self.count)
        self._run(work, [0, *np.searchsorted(ends - sizes / 2, shares).tolist(), len(sizes)])

    def _run(self, work: Callable[[int, int], None], edges: list[int]) -> None:
        ranges = [(first, last) for first, last in pairwise(edges) if first < last]
        if len(ranges) == 1:
            work(*ranges[0])
        else:
            self.map(lambda ends: work(*ends), ranges)


class TreeGrower:
    """Grows best-first trees on rows that are sorted by their `labels`."""

    def __init__(
        self, cells: Cells, labels: np.ndarray, limits: TreeLimits, threads: Threads
    ) -> None:
        self.cells, self.threads = cells, threads
        n_rows, n_leaves = len(labels), limits.max_leaves
        class_starts = np.flatnonzero(np.diff(labels, prepend=-1, append=-1))
        edges = [
            np.linspace(start, stop, 1 + (stop - start) // _ROWS_PER_GROUP, False, dtype=np.int64)
            for start, stop in pairwise(class_starts)
        ]
        self.edges = np.concatenate([*edges, [n_rows]])
        self.group_labels = labels[self.edges[:-1]]
        # There can be as many groups as rows. Memory that is never written to is never taken.
        self.growth = Growth(
            limits,
            progress=np.zeros(1, records.PROGRESS),
            gradients=np.empty((0, 5), np.float32),
            order=np.empty(n_rows, np.uint32),
            scratch=np.empty(n_rows, np.uint32),
            kinds=np.empty(n_rows, np.uint8),
            groups=np.empty(n_rows, records.GROUP),
            reached=np.empty((n_rows, (n_leaves + 63) // 64), np.uint64),
            touched=np.empty(n_rows + 1, np.int64),
            parts=np.empty(PARTS_PER_GROUP * n_rows, records.PART),
            nodes=np.zeros(2 * n_leaves - 1, records.NODE),
            leaves=np.zeros(n_leaves, records.LEAF),
            values=np.zeros(n_leaves),
            searched=np.empty(0, np.uint64),
            offsets=np.empty(0, np.uint64),
            histograms=np.empty((n_leaves, 0), np.float32),
            proposals=np.zeros((n_leaves, len(cells.columns)), records.PROPOSAL),
        )

    def search_only(self, columns: np.ndarray) -> None:
        """Let the next trees split on these columns."""
        # One bin more keeps the columns' first bins, which sparse data crowd, in different sets of
        # the cache.
        widths = (self.cells.columns["n_bins"][columns] + 1) * BIN_WIDTH
        offsets = np.append(0, widths.cumsum())
        histograms = self.growth.histograms
        if histograms.shape[1] < offsets[-1]:
            histograms = np.empty((len(histograms), offsets[-1]), np.float32)
        self.growth = self.growth._replace(
            searched=columns.astype(np.uint64),
            offsets=offsets.astype(np.uint64),
            histograms=histograms,
        )

    def grow(
        self, label: int, gradients: np.ndarray, scores: np.ndarray, learning_rate: float
    ) -> np.ndarray:
        """Grow a tree for the score of class `label`, add it to `scores`, and return its nodes."""
        cells, growth = self.cells, self.growth._replace(gradients=gradients)
        n_rows, n_columns, n_groups = len(scores), len(growth.searched), len(self.group_labels)
        is_large = self.threads.count > 1 and n_rows * n_columns > _MIN_CELLS_FOR_THREADS
        threads = self.threads if is_large else Threads(self.threads.map, 1)

        def search(first: int, last: int) -> None:
            search_new_leaves(cells, growth, first, last)

        groups = growth.groups[:n_groups]
        groups["start"], groups["stop"] = self.edges[:-1], self.edges[1:]
        groups["sign"] = np.where(self.group_labels == label, 1.0, -1.0)
        threads.run(lambda first, last: start_groups(growth, first, last), n_groups)
        start_tree(growth, n_groups)
        threads.run(search, n_columns)
        while grow_serially(cells, growth, float(_MIN_CELLS_FOR_THREADS if is_large else np.inf)):
            touched = growth.touched[: growth.progress["n_touched"][0]]
            threads.run_by_size(
                lambda first, last: partition_groups(cells, growth, first, last),
                growth.groups["stop"][touched] - growth.groups["start"][touched] + _COST_OF_GROUP,
            )
            if judge_split(cells, growth):
                threads.run(search, n_columns)
        finish_tree(growth, learning_rate)
        threads.run(lambda first, last: add_tree_to_scores(growth, scores, first, last), n_rows)
        return growth.nodes[: 2 * growth.progress["n_leaves"][0] - 1].copy()
