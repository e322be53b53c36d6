"""Worst-case accuracy by trying every cell of the thresholds' grid, with `predict` alone."""

from itertools import product

import numpy as np


def corners(tree, row, epsilon):
    """Return a point in each part into which the tree's thresholds cut the row's box."""
    axes = []
    for column, cell in enumerate(row):
        cuts = tree.threshold[tree.feature == column]
        inside = cuts[(cell - epsilon <= cuts) & (cuts < cell + epsilon)]
        axes.append(np.unique([*inside, cell + epsilon]))
    return np.array(list(product(*axes)))


def robust_rows(model, X, y, epsilon):
    points = [corners(model.tree_, row, epsilon) for row in X]
    ends = np.cumsum([len(part) for part in points])
    predictions = np.split(model.predict(np.concatenate(points)), ends[:-1])
    return np.array([(found == label).all() for found, label in zip(predictions, y, strict=True)])
