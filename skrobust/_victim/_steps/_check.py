"""Test the reading of the steps against the steps themselves.

Probing cannot prove a reading right. It catches a wrong declaration, or a library that has changed,
unless the fault lies in a sliver between two probes.
"""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from skrobust._victim._steps._maps import Kind
from skrobust._victim._steps._pieces import Pieces
from skrobust._victim._vetting import UnsupportedModelError
from skrobust.threat import Region

if TYPE_CHECKING:
    from skrobust._victim._steps._preprocessing import Preprocessing

_N_ROWS = 64
_N_PROBES = 64  # per column
_N_PROBES_IF_DECLARED = 4096
_MAX_PIECES = 1024  # per column
_LARGEST_EXACT_INTEGER = 2**53


def check_steps(steps: "Preprocessing", region: Region) -> None:
    """Require that each feature follows its own column alone, in the shape that was read."""
    partition, rng = steps.partition(region), np.random.default_rng(0)
    rows = np.unique(np.linspace(0, len(region) - 1, min(len(region), _N_ROWS)).astype(np.intp))
    erasable = region[rows].erasable.any(axis=0)
    pieces = {column: partition.pieces(column) for column in partition.columns}
    values = {}
    for column in partition.columns:
        own = region.values[rows, column]
        values[column] = _probes(steps, region, pieces[column], own[~np.isnan(own)], rng)
        if erasable[column]:
            values[column] = np.append(values[column], np.nan)
    outputs = steps.probe_columns(values)
    tolerance = 1e-5 if steps.rounds_input else 1e-9
    for column in partition.columns:
        present = ~np.isnan(values[column])
        _check_shape(
            steps, pieces[column], values[column][present], outputs[column][present], tolerance
        )

    # Write the probes into other rows, in new combinations. Every feature must stay as it was.
    clean = steps.transform(region.values[rows], rows)
    picked = rng.integers(len(rows), size=2 * _N_ROWS)
    points, expected = region.values[rows[picked]], clean[picked]
    for column in partition.columns:
        features, own = steps.features_of(column), region.values[rows, column]
        present = ~np.isnan(own)
        at_own = outputs[column][np.searchsorted(values[column], own[present])]
        _require_same(steps, features, clean[np.ix_(present, features)], at_own, tolerance)
        cells = np.flatnonzero(present[picked] & (rng.random(len(picked)) < 0.75))
        probes = rng.integers(len(values[column]), size=len(cells))
        points[cells, column] = values[column][probes]
        expected[np.ix_(cells, features)] = outputs[column][probes]
    found = steps.transform(points, rows[picked])
    _require_same(steps, np.arange(len(steps.source)), found, expected, tolerance)


def require_exact_codes(steps: "Preprocessing", columns: list[int]) -> None:
    """Refuse an encoder of numbers that we cannot write into a cell, since we hold float64."""
    for column in columns:
        links = (link for lineage in steps.lineages_of(column) for link in lineage.links)
        for link in {id(link.map): link for link in links if link.map.known}.values():
            if steps.table.is_rounded(column) or not _can_write(steps, column, link.map.known):
                raise UnsupportedModelError(
                    f"{link.name} looks up numbers in {steps.table.schema.describe(column)} that "
                    "float64 cannot hold (give such codes AnyOf(), or store them as text)"
                )


def _can_write(steps: "Preprocessing", column: int, codes: tuple[Any, ...]) -> bool:
    """Tell whether each of the codes comes back as itself from float64."""
    integers = (int(code) for code in codes if isinstance(code, int | np.integer))
    if any(abs(code) >= _LARGEST_EXACT_INTEGER for code in integers):
        return False
    inexact = [code for code in codes if float(code) != code]
    if not inexact:
        return True
    table = steps.table
    rows = np.full(len(inexact), np.isnan(table.values[:, column]).argmin())
    points = table.values[rows]
    points[:, column] = np.array(inexact, dtype=np.float64)
    written = np.asarray(table.restore(points, rows), dtype=object)[:, column]
    return written.tolist() == inexact


def _probes(
    steps: "Preprocessing",
    region: Region,
    pieces: Pieces,
    own: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return sorted raw values: the ends of the pieces, points inside them, and the rows' own."""
    links = (link for lineage in steps.lineages_of(pieces.column) for link in lineage.links)
    n_probes = _N_PROBES_IF_DECLARED if any(link.is_declared for link in links) else _N_PROBES
    chosen = rng.permutation(len(pieces))[:_MAX_PIECES]
    first, last = pieces.first[chosen], pieces.last[chosen]
    n_inside = max(n_probes // max(len(chosen), 1), 1)
    shares = (np.arange(n_inside)[:, None] + rng.random((n_inside, len(chosen)))) / n_inside
    inside = np.clip(first * (1 - shares) + last * shares, first, last)
    if region.whole[pieces.column]:
        inside = np.rint(inside)
    return np.unique(np.concatenate([first, last, inside.ravel(), own]))


def _check_shape(
    steps: "Preprocessing",
    pieces: Pieces,
    values: np.ndarray,
    outputs: np.ndarray,
    tolerance: float,
) -> None:
    """Require that on each piece the features are monotone, or constant if they are STEPWISE."""
    features, which = steps.features_of(pieces.column), pieces.containing(values)
    kinds = steps.kind[features]
    for at in np.flatnonzero(kinds == Kind.IDENTITY):
        if not steps.rounds_input and (outputs[:, at] != values).any():
            _refuse(steps, features[at], "changes a column that it was expected to pass on")
    pairs = np.flatnonzero(which[:-1] == which[1:])
    before, after = outputs[pairs], outputs[pairs + 1]
    differs = ~_is_close(before, after, tolerance * (kinds != Kind.STEPWISE))
    # Within a piece, every change must go the way of its first one.
    feature, pair = np.nonzero(differs.T)
    direction = np.sign(after[pair, feature] / 2 - before[pair, feature] / 2)
    is_same_run = (np.diff(feature) == 0) & (np.diff(which[pairs[pair]]) == 0)
    turns = np.append(False, is_same_run & (np.diff(direction) != 0))[: len(pair)]
    for wrong in np.flatnonzero(turns | np.isnan(direction) | (kinds[feature] == Kind.STEPWISE))[
        :1
    ]:
        shape = "constant" if kinds[feature[wrong]] == Kind.STEPWISE else "monotone"
        low, high = values[pairs[pair[wrong]] + np.arange(2)]
        _refuse(steps, features[feature[wrong]], f"is not {shape} near {low:g} to {high:g}")


def _require_same(
    steps: "Preprocessing",
    features: np.ndarray,
    found: np.ndarray,
    expected: np.ndarray,
    tolerance: float,
) -> None:
    for at in np.flatnonzero(~_is_close(found, expected, tolerance).all(axis=0))[:1]:
        _refuse(steps, features[at], "also depends on other columns or rows, or on chance")


def _is_close(one: np.ndarray, other: np.ndarray, tolerance: Any) -> np.ndarray:
    """Compare to a relative tolerance. Near zero it counts from a feature's typical size."""
    same = (one == other) | (np.isnan(one) & np.isnan(other))
    if same.all():
        return same
    with np.errstate(all="ignore"):
        size = np.abs(np.nan_to_num(one))
        typical = np.minimum(size.max(axis=0), 1)
        return same | (np.abs(one - other) <= tolerance * np.maximum(size, typical))


def _refuse(steps: "Preprocessing", feature: int, fault: str) -> NoReturn:
    column = int(steps.source[feature])
    lineage = steps.lineages_of(column)[steps.features_of(column).tolist().index(feature)]
    if lineage.unread:
        raise UnsupportedModelError(f"{lineage.unread[-1].reason}, and its output {fault}")
    names = " and ".join(dict.fromkeys(link.name for link in lineage.links)) or "the steps"
    raise UnsupportedModelError(
        f"Probing shows that what {names} made of {steps.table.schema.describe(column)} {fault}"
    )
