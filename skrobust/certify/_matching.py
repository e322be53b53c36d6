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
    depth, rows, untried = np.empty((3, len(is_free)), np.intp)
    while _augment(pairs.indptr, pairs.indices, owner, is_free, depth, rows, untried):
        pass
    return int((owner >= 0).sum())


@kernel
def _augment(
    starts: np.ndarray,
    columns: np.ndarray,
    owner: np.ndarray,
    is_free: np.ndarray,
    depth: np.ndarray,
    rows: np.ndarray,
    untried: np.ndarray,
) -> bool:
    """Grow the matching along shortest paths from free rows, trying each entry once at most.

    `owner` has each column's row, or -1. The last three are scratch space, since array expressions
    here would take seconds to compile. Tell whether the matching grew.
    """
    at = n_queued = 0
    for row in range(len(is_free)):
        depth[row], untried[row] = 0 if is_free[row] else -1, starts[row]
        if is_free[row]:
            rows[n_queued], n_queued = row, n_queued + 1
    while at < n_queued:
        row, at = rows[at], at + 1
        for entry in range(starts[row], starts[row + 1]):
            other = owner[columns[entry]]
            if other >= 0 and depth[other] < 0:
                depth[other], rows[n_queued] = depth[row] + 1, other
                n_queued += 1
    has_grown = False
    for first in range(len(is_free)):
        if not is_free[first]:
            continue
        top, rows[0] = 0, first  # from here on, `rows` is the path
        while top >= 0:
            row = rows[top]
            if untried[row] == starts[row + 1]:
                top -= 1
                continue
            other = owner[columns[untried[row]]]
            untried[row] += 1
            if other < 0:
                for step in range(top + 1):
                    row = rows[step]
                    owner[columns[untried[row] - 1]], depth[row] = row, -1
                is_free[first], has_grown = False, True
                break
            if depth[other] == top + 1:
                top += 1
                rows[top] = other
    return has_grown
