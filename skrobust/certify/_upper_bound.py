"""The best adversarial accuracy that any classifier could have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from skrobust._table import Table, read_labels
from skrobust.certify._inputs import read_threat
from skrobust.certify._matching import matching_size
from skrobust.certify._overlaps import find_overlaps
from skrobust.threat import Region

MAX_ROWS = 40_000
MAX_PAIRS = 2**24
_ROWS_PER_CALL = 512  # Ctrl-C is heard between calls


def accuracy_upper_bound(X: Any, y: Any, threat: Any, *, reference: Any = None) -> float:
    """Return an adversarial accuracy on these rows that no classifier can exceed.

    Two rows of different classes that the attacker can turn into the same row cannot both be
    robust. The bound charges an error for each pair of a maximum matching of such rows [1]_. For
    two classes some classifier attains it.

    It stays valid, but may be looser, for more classes and beyond two limits that keep its cost
    linear: more than 40,000 rows are parted into blocks of neighbours, and in a block of n rows
    each keeps at most ``2**24 / n`` of its pairs.

    Parameters
    ----------
    X : array or DataFrame of shape (n_samples, n_features)
        The rows.
    y : array of shape (n_samples,)
        Their labels.
    threat : ThreatModel or float
        What the attacker may do. A float means ``ThreatModel(float)``.
    reference : X or (X, y), default=None
        The data that ranges and categories come from. None means `X` itself.

    Returns
    -------
    float

    References
    ----------
    .. [1] D. Vos and S. Verwer, "Robust Optimal Classification Trees Against Adversarial
       Examples", AAAI 2022.

    Examples
    --------
    >>> from skrobust.certify import accuracy_upper_bound
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], ["low", "low", "high", "high"]
    >>> accuracy_upper_bound(X, y, 0.05), accuracy_upper_bound(X, y, 0.1)
    (1.0, 0.75)
    """
    budget, table = read_threat(threat, Table.of(X) if reference is None else reference, X)
    y = read_labels(y, table.values)
    labels, classes = pd.factorize(y)
    known = classes.tolist()
    if reference is not None:  # a sample may lack a class that the threat names
        known += budget.attacked_classes or ()
    region = Region(budget, table.values, budget.attacked(y, np.array(known, dtype=object)))
    rows = np.random.default_rng(0).permutation(len(y))
    n_errors = sum(_forced_errors(region, labels, block) for block in _blocks(region, rows))
    return (len(y) - n_errors) / len(y)


def _limits(region: Region) -> tuple[np.ndarray, np.ndarray]:
    """Return the region's limits, in which a missing cell meets other missing cells alone."""
    return np.fmin(region.lower, np.inf), np.fmin(region.upper, np.inf)


def _telling_columns(sample: Region) -> np.ndarray:
    """Order the columns by how seldom rows meet in them."""
    lower, upper = _limits(sample)
    meet = (lower <= np.roll(upper, 1, axis=0)) & (np.roll(lower, 1, axis=0) <= upper)
    return np.argsort(meet.sum(axis=0), kind="stable")


def _blocks(region: Region, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve shuffled `rows` along the most telling column until they are few enough."""
    if len(rows) <= MAX_ROWS:
        yield rows
        return
    column = _telling_columns(region[rows[:2000]])[0]
    for half in np.array_split(np.argsort(region.values[rows, column], kind="stable"), 2):
        yield from _blocks(region, rows[np.sort(half)])


def _forced_errors(region: Region, labels: np.ndarray, rows: np.ndarray) -> int:
    columns = _telling_columns(region[rows[:2000]])
    rows = rows[np.argsort(labels[rows], kind="stable")]
    region, labels, n_rows = region[rows], labels[rows], len(rows)
    lower, upper = (side.take(columns, axis=1) for side in _limits(region))
    choices = region.budget.choices
    own = np.fmin(region.values.take(list(choices), axis=1), np.inf)
    takes_options = np.empty(own.shape, dtype=bool)
    for position, options in enumerate(choices.values()):
        takes_options[:, position] = region.attacked | np.isin(own[:, position], options)
    rivals_from = np.searchsorted(labels, labels, side="right")
    limit = min(n_rows, MAX_PAIRS // n_rows)
    found = [
        find_overlaps(lower, upper, own, takes_options, rivals_from, np.r_[batch], limit)
        for batch in gen_batches(n_rows, _ROWS_PER_CALL)
    ]
    counts, partners = map(np.concatenate, zip(*found, strict=True))
    starts = np.append(0, counts.cumsum()).astype(np.int32)
    pairs = sparse.csr_array((np.ones(len(partners), bool), partners, starts), (n_rows, n_rows))
    if len(np.unique(labels)) <= 2:
        return matching_size(pairs)
    # With each row on both sides, half the matching is the best fractional one: no cover is less.
    return (matching_size(pairs + pairs.T) + 1) // 2
