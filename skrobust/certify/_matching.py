"""The size of a maximum matching in a bipartite graph, by Hopcroft and Karp's method.

SciPy's ``maximum_bipartite_matching`` can run for many minutes, deaf to Ctrl-C, on the long chains
of overlaps that a few thousand rows with one moving column make.
"""

import numpy as np
from scipy import sparse

from skrobust._support import kernel


def matching_size(pairs: sparse.csr_array) -> int:
    """Return the most entries of `pairs` of which no two share a row or a column."""
    owner = np.full(pairs.shape[1], -1, np.intp)
    is_free = np.ones(pairs.shape[0], dtype=bool)
    while _augment(pairs.indptr, pairs.indices, owner, is_free):
        pass
    return int((owner >= 0).sum())


@kernel
def _augment(
    starts: np.ndarray, columns: np.ndarray, owner: np.ndarray, is_free: np.ndarray
) -> bool:
    """Grow the matching along shortest paths from free rows, trying each entry once at most.

    `owner` has each column's row, or -1. Tell whether the matching grew.
    """
    free = np.flatnonzero(is_free)
    depth, rows = np.full(len(is_free), -1), np.empty(len(is_free), np.intp)
    depth[free], rows[: len(free)] = 0, free
    at, n_queued = 0, len(free)
    while at < n_queued:
        row, at = rows[at], at + 1
        for column in columns[starts[row] : starts[row + 1]]:
            other = owner[column]
            if other >= 0 and depth[other] < 0:
                depth[other], rows[n_queued] = depth[row] + 1, other
                n_queued += 1
    untried = starts[:-1].copy()
    for first in free:
        top, rows[0] = 0, first  # from here on, `rows` is the path
        while top >= 0:
            row = rows[top]
            if untried[row] == starts[row + 1]:
                top -= 1
                continue
            other = owner[columns[untried[row]]]
            untried[row] += 1
            if other < 0:
                for row in rows[: top + 1]:
                    owner[columns[untried[row] - 1]], depth[row] = row, -1
                is_free[first] = False
                break
            if depth[other] == top + 1:
                top += 1
                rows[top] = other
    return is_free.sum() < len(free)
