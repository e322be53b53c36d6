"""Send rows down the trees of a `TreeSum`."""

import numpy as np

from skrobust._support import kernel


@kernel
def find_leaves(
    roots: np.ndarray,
    children: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_left: np.ndarray,
    edge_starts: np.ndarray,
    edges: np.ndarray,
    features: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Write each row's leaf in each tree to `leaves`.

    `children` has the left and the right child of each node. A node's edges, if it has any, start
    at ``edges[edge_starts[node]]`` and end with infinity.
    """
    for tree in range(len(roots)):
        for row in range(len(features)):
            node = roots[tree]
            while children[node, 0] >= 0:
                x = features[row, feature[node]]
                if np.isnan(x):
                    side = 0 if missing_left[node] else 1
                elif edge_starts[node] < 0:
                    side = 0 if x <= threshold[node] else 1
                else:
                    n_below = 0
                    while edges[edge_starts[node] + n_below] < x:
                        n_below += 1
                    side = n_below % 2
                node = children[node, side]
            leaves[row, tree] = node
