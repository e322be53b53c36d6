"""Branch and bound on the margins of each row.

A branch is closed when the bound on each margin is high enough. Otherwise the bound's minimiser is
tried as a counterexample, and the branch is split. All of a row's margins share one tree, since the
bounds on hidden neurons are most of the work.

To *decide*, enough is a fixed threshold, and the search goes depth first, so that each branch can
start its ascent where its parent ended. To *minimise*, enough is the least margin found, and the
search takes the lowest branch first, so that the overall bound rises all the time.
"""

from typing import NamedTuple

import numpy as np

from skrobust._support import inlined_kernel, inner_kernel, kernel, nested_kernel
from skrobust.certify._network._bounds import Ascent, Duals
from skrobust.certify._network._branch import Branch, bound_margins, relax_branch, split_branch
from skrobust.certify._network._branching import NOTHING, choose_split
from skrobust.certify._network._descent import (
    Evaluation,
    Point,
    best_point,
    copy_of,
    descend,
    evaluate,
    undo_needless_moves,
)
from skrobust.certify._network._domain import Hull, Subdomain, Tracks, hull_of
from skrobust.certify._network._layers import Layers
from skrobust.certify._network._relaxation import Neurons
from skrobust.certify._prover import BROKEN, OPEN, ROBUST, TOO_CLOSE

_DESCENT_STEPS, _BRANCHES_PER_DESCENT = 12, 16
_CLEAR_WIN = (
    1e-3  # a counterexample so far past its threshold is returned before any bound is taken
)
_MOST_BRANCHES_SORTED = 1024  # with more waiting, go depth first, which needs no more memory


class Question(NamedTuple):
    """The margins ``weights @ scores`` of one row. For a batch, each field has an axis of rows."""

    weights: np.ndarray  # (n_margins, n_classes)
    safe: np.ndarray  # above this a margin is harmless; NaN to minimise the one margin instead
    lost: np.ndarray  # at or below this it breaks the row
    first_rounding: np.ndarray  # the allowance of the first layer


class Plan(NamedTuple):
    """How hard to try. None of this can make a result wrong."""

    max_branches: int
    root: Ascent  # for the neurons of the first branch
    neurons: Ascent  # for those of later ones
    margins: Ascent
    tolerance: float  # a least margin is known well enough within this
    tune: np.ndarray


class Outcome(NamedTuple):
    """ROBUST stands for a search that closed every branch, also when minimising."""

    verdict: int
    bound: float  # on the first margin, when minimising
    point: Point  # the closest to breaking the row


class _Row(NamedTuple):
    layers: Layers
    tracks: Tracks
    whole: Hull
    question: Question


class _Incumbent(NamedTuple):
    """The point that comes closest to breaking the row, and by which margin."""

    margin: int
    value: float
    point: Point


@kernel
def search_rows(
    layers: Layers,
    tracks: Tracks,
    questions: Question,
    plan: Plan,
    stop: np.ndarray,
    verdicts: np.ndarray,
    bounds: np.ndarray,
    points: Point,
) -> None:
    """Search each row whose verdict is OPEN, and write its outcome."""
    n_hidden = layers.starts[-2]
    shape = 2 * n_hidden + questions.safe.shape[1], n_hidden
    slopes, multipliers = np.empty(shape, np.float32), np.empty(shape, np.float32)
    for row in range(len(verdicts)):
        if stop[0] or verdicts[row] != OPEN:
            continue
        own = Tracks(
            tracks.sums[row], tracks.starts[row], tracks.own_pieces[row], tracks.own_shares[row],
            tracks.ceilings[row], tracks.offsets, tracks.directions, tracks.is_segment, tracks.costs,
        )  # fmt: skip
        question = Question(
            questions.weights[row], questions.safe[row], questions.lost[row],
            questions.first_rounding[row],
        )  # fmt: skip
        duals = Duals(np.zeros(len(slopes), np.bool_), slopes, multipliers)
        verdicts[row], bounds[row], point = _search(layers, own, question, plan, duals, stop)
        for track in range(len(point.pieces)):
            points.pieces[row, track] = point.pieces[track]
            points.shares[row, track] = point.shares[track]


@nested_kernel
def _root(layers: Layers, tracks: Tracks, n_margins: int) -> Branch:
    n_tracks, n_neurons = len(tracks.own_pieces), layers.starts[-1]
    first, last = tracks.starts[:-1].copy(), tracks.starts[1:].copy()
    for track in range(n_tracks):
        last[track] -= 1
    return Branch(
        Subdomain(first, last, np.zeros(n_tracks), np.full(n_tracks, 1.0)),
        Neurons(np.full(n_neurons, -np.inf), np.full(n_neurons, np.inf), np.zeros(n_neurons)),
        np.full(n_margins, -np.inf),
    )


@inlined_kernel
def _search(
    layers: Layers, tracks: Tracks, question: Question, plan: Plan, duals: Duals, stop: np.ndarray
) -> Outcome:
    waiting = [_root(layers, tracks, len(question.weights))]
    whole, unmoved = hull_of(tracks, waiting[0].part), Point(tracks.own_pieces, tracks.own_shares)
    if whole.is_empty:
        return Outcome(ROBUST, np.inf, unmoved)
    row, is_minimising = _Row(layers, tracks, whole, question), np.isnan(question.safe[0])
    best, enough = _first_attack(row, unmoved), question.safe.copy()
    verdict, closed_bound, n_bounded = ROBUST, np.inf, 0
    rounding = _CLEAR_WIN  # until a bound has measured it
    while len(waiting) and not best.value < question.lost[best.margin] - 2 * rounding:
        if is_minimising:
            enough[0] = best.value - plan.tolerance
            _put_lowest_last(waiting)
        if _worst(waiting[-1].margins, enough) == NOTHING:
            closed_bound = min(closed_bound, waiting.pop().margins[0])
            continue
        if n_bounded == plan.max_branches or stop[0]:
            verdict = OPEN
            break

        branch = waiting.pop()
        n_bounded += 1
        hull = whole if n_bounded == 1 else hull_of(tracks, branch.part)
        if hull.is_empty:
            continue
        ascent = plan.root if n_bounded == 1 else plan.neurons
        relaxation = relax_branch(
            layers, hull, question.first_rounding, branch.known, duals, ascent
        )
        if relaxation.is_empty:
            continue
        margins = branch.margins
        bounds = bound_margins(
            hull, relaxation, question.weights, enough, margins, duals, plan.margins
        )
        worst = _worst(margins, enough)
        if worst == NOTHING:
            closed_bound = min(closed_bound, margins[0])
            continue

        sensitivities, point, at_point = (
            np.zeros(len(duals.is_set)),
            best.point,
            Evaluation(np.inf, margins),
        )
        n_steps = _DESCENT_STEPS if n_bounded % _BRANCHES_PER_DESCENT == 1 else 0
        for place, key in enumerate(bounds.keys):
            margin = key - 2 * layers.starts[-2]
            sensitivities[key] = margins[margin] <= enough[margin]
            if margin == worst or (n_bounded == 1 and sensitivities[key]):
                minimiser = best_point(hull, bounds.coefficients[0][place])
                found = evaluate(layers, tracks, minimiser, question.weights[margin])
                if margin == worst:
                    point, at_point, rounding = minimiser, found, bounds.rounding[place]
                best = _better(row, best, margin, found.margin, minimiser)
                if n_steps:
                    value, end = descend(
                        layers, tracks, whole, minimiser, question.weights[margin], n_steps
                    )
                    best = _better(row, best, margin, value, end)

        # No split helps if the bound is attained but for rounding, or if only `predict` can tell.
        is_tie = at_point.margin - margins[worst] < 8 * rounding
        is_tie |= at_point.margin <= question.safe[worst] and margins[worst] > question.lost[worst]
        relaxation.passes.append(bounds)
        split = choose_split(
            layers, hull, relaxation.relaxed, relaxation.passes, sensitivities, plan.tune
        )
        if is_tie or (split.track == NOTHING and split.neuron == NOTHING):
            verdict, closed_bound = TOO_CLOSE, min(closed_bound, margins[0])
            continue
        upper = split_branch(branch, hull, split)
        if split.track == NOTHING:
            is_lower_worse = at_point.slopes[split.neuron] < 1
        else:
            is_lower_worse = (
                point.pieces[split.track] <= branch.part.last[split.track]
                and point.shares[split.track] <= branch.part.high_share[split.track]
            )
        waiting.append(upper if is_lower_worse else branch)
        waiting.append(branch if is_lower_worse else upper)
    depth = question.lost[best.margin] - best.value
    if depth > 2 * rounding:
        ceiling = question.lost[best.margin] - max(depth / 16, 2 * rounding)
        undo_needless_moves(layers, tracks, best.point, question.weights[best.margin], ceiling)
        verdict = BROKEN
    for branch in waiting:
        closed_bound = min(closed_bound, branch.margins[0])
    return Outcome(verdict, closed_bound, best.point)


@nested_kernel
def _put_lowest_last(waiting: list[Branch]) -> None:
    """Swap, since numba's ``pop(index)`` frees the arrays of an item twice."""
    if len(waiting) <= _MOST_BRANCHES_SORTED:
        lowest = len(waiting) - 1
        for at in range(len(waiting)):
            lowest = at if waiting[at].margins[0] < waiting[lowest].margins[0] else lowest
        waiting[lowest], waiting[-1] = waiting[-1], waiting[lowest]


@inner_kernel
def _worst(margins: np.ndarray, enough: np.ndarray) -> int:
    """Return the margin whose bound falls shortest, or NOTHING if all are high enough."""
    worst, shortfall = NOTHING, 0.0
    for margin in range(len(margins)):
        if (
            not margins[margin] > enough[margin]
            and not enough[margin] - margins[margin] < shortfall
        ):
            worst, shortfall = margin, enough[margin] - margins[margin]
    return worst


@nested_kernel
def _better(row: _Row, best: _Incumbent, margin: int, value: float, point: Point) -> _Incumbent:
    """Return `best`, or the given point if that comes closer to breaking the row."""
    safe = row.question.safe
    handicap = 0.0 if margin == best.margin else safe[margin] - safe[best.margin]
    return _Incumbent(margin, value, point) if value - handicap < best.value else best


@inlined_kernel
def _first_attack(row: _Row, unmoved: Point) -> _Incumbent:
    """Descend on the closest margin, which breaks most rows that can be broken."""
    layers, tracks, whole, question = row
    best = _Incumbent(np.int64(0), np.inf, copy_of(unmoved))
    for margin in range(len(question.weights) if len(question.weights) > 1 else 0):
        value = evaluate(layers, tracks, unmoved, question.weights[margin]).margin
        best = _better(row, best, margin, value, best.point)
    weights = question.weights[best.margin]
    value, point = descend(layers, tracks, whole, best.point, weights, _DESCENT_STEPS)
    return _Incumbent(best.margin, value, point)
