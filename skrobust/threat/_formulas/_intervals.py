"""Interval arithmetic: every value that a formula can take over a box of rows.

The bounds must hold for the floats that `evaluate` computes. IEEE 754 rounds + - * / and sqrt
correctly, and rounding is monotone, so the same operation on the ends of the intervals gives exact
bounds on those floats. exp, log and ** can be a few units in the last place off, so their bounds
are moved outward, except at a single point, where they are `evaluate`'s own value.

A result that is not finite is undefined, so ends are kept within the finite floats while we work.
That spares us ``inf - inf`` and ``0 * inf``.
"""

from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from skrobust.threat._formulas._compile import Formula, Operation
from skrobust.threat._formulas._points import FUNCTIONS, decode

_LARGEST = np.finfo(np.float64).max
_SMALLEST = np.finfo(np.float64).smallest_subnormal
_LIBRARY_ERROR = 8 * np.finfo(np.float64).eps
_KEEP_WHOLE = {"+", "-", "*", "positive", "negative", "abs", "min", "max"}

Ends = tuple[Any, Any]


class Interval(NamedTuple):
    """Per row, the least and greatest number (NaN if there is none), and what else may occur."""

    lower: Any
    upper: Any
    may_be_missing: Any = np.False_
    may_be_undefined: Any = np.False_
    is_whole: bool = False

    @property
    def ends(self) -> Ends:
        return self.lower, self.upper

    @property
    def may_be_true(self) -> Any:
        return (self.lower < 0) | (self.upper > 0)

    @property
    def may_be_false(self) -> Any:
        return (self.lower <= 0) & (self.upper >= 0)


def bound(formula: Formula, column: Callable[[int], Interval]) -> Interval:
    """Bound `formula`, given the interval of each `column`."""
    found: list[Interval] = []
    with np.errstate(all="ignore"):
        for step in formula.operations:
            operands = [found[position] for position in step.operands]
            if step.name == "number":
                number = np.float64(step.detail)
                result = Interval(number, number, is_whole=number.is_integer())
            elif step.name == "column":
                result = column(step.detail)
            elif step.name == "decode":
                result = _decoded(formula, step, *operands)
            elif step.name in ("and", "or", "not"):
                result = _logical(step.name, *operands)
            else:
                result = _numerical(step.name, operands)
            # Adding 0 turns -0.0 into 0.0, whose negative powers have the sign of their neighbours.
            lower, upper = (np.clip(end, -_LARGEST, _LARGEST) + 0.0 for end in result.ends)
            found.append(result._replace(lower=lower, upper=upper))
    last = found[-1]
    return last._replace(
        lower=np.where(last.lower == -_LARGEST, -np.inf, last.lower),
        upper=np.where(last.upper == _LARGEST, np.inf, last.upper),
    )


def _decoded(formula: Formula, step: Operation, codes: Interval) -> Interval:
    lower = upper = decode(formula, step, np.floor(codes.upper))
    for code, number in enumerate(step.detail):
        reached = np.where((codes.lower <= code) & (code <= codes.upper), number, np.nan)
        lower, upper = np.fmin(lower, reached), np.fmax(upper, reached)
    return Interval(lower, upper, codes.may_be_missing)


def _truth(may_be_false: Any, may_be_true: Any) -> Ends:
    return (
        np.where(may_be_false, 0.0, np.where(may_be_true, 1.0, np.nan)),
        np.where(may_be_true, 1.0, np.where(may_be_false, 0.0, np.nan)),
    )


def _logical(name: str, *sides: Interval) -> Interval:
    if name == "not":
        lower, upper = _truth(sides[0].may_be_true, sides[0].may_be_false)
        return sides[0]._replace(lower=lower, upper=upper)
    if name == "or":
        return _logical("not", _logical("and", *(_logical("not", side) for side in sides)))
    a, b = sides
    both_may_pass = (a.may_be_true | a.may_be_missing) & (b.may_be_true | b.may_be_missing)
    return Interval(
        *_truth(a.may_be_false | b.may_be_false, a.may_be_true & b.may_be_true),
        may_be_missing=(a.may_be_missing | b.may_be_missing) & both_may_pass,
        may_be_undefined=a.may_be_undefined | b.may_be_undefined,
    )


def _numerical(name: str, operands: list[Interval]) -> Interval:
    (lower, upper), leaves_domain = _ends(name, *operands)
    overflows = np.isinf(lower) | np.isinf(upper)
    no_number = _any(np.isnan(side.lower) for side in operands)
    no_number = no_number | (lower == np.inf) | (upper == -np.inf)
    if name in ("exp", "log", "**"):
        is_wide = _any(side.lower < side.upper for side in operands)
        lower = np.where(is_wide, lower - _library_error(lower), lower)
        upper = np.where(is_wide, upper + _library_error(upper), upper)
    return Interval(
        np.where(no_number, np.nan, lower),
        np.where(no_number, np.nan, upper),
        _any(side.may_be_missing for side in operands),
        _any(side.may_be_undefined for side in operands) | leaves_domain | overflows,
        name in _KEEP_WHOLE and all(side.is_whole for side in operands),
    )


def _ends(name: str, a: Interval, b: Any = None) -> tuple[Ends, Any]:
    """Return the ends of an operation's result, and whether its operands may leave its domain."""
    function = FUNCTIONS[name]
    match name:
        case "<" | "<=":
            return _truth(~function(a.upper, b.lower), function(a.lower, b.upper)), False
        case "==" | "!=":
            may_meet = (a.lower <= b.upper) & (b.lower <= a.upper)
            may_differ = (a.lower < b.upper) | (b.lower < a.upper)
            outcomes = (may_differ, may_meet) if name == "==" else (may_meet, may_differ)
            return _truth(*outcomes), False
        case "abs":
            return _hull(_corners(function, a.ends), (np.where(a.may_be_false, 0, np.nan),)), False
        case "log":
            return _corners(function, _positive_part(a)), a.lower <= 0
        case "sqrt":
            return _corners(function, _from(0, a.ends)), a.lower < 0
        case "/":
            parts = _negative_part(b), _positive_part(b)
            return _hull(*(_corners(function, a.ends, part) for part in parts)), b.may_be_false
        case "**":
            return _power(a, b)
    return _corners(function, *(side.ends for side in (a, b) if side is not None)), False


def _power(base: Interval, exponent: Interval) -> tuple[Ends, Any]:
    """On either side of 0, a fixed power is monotone. A negative base needs a whole exponent."""
    negative = _negative_part(base)
    is_fixed = exponent.lower == exponent.upper
    # Between the ends of a moving exponent lie odd and even ones, which give either sign.
    magnitude = _corners(np.power, (-negative[0], -negative[1]), exponent.ends)[1]
    magnitude = np.where(is_fixed, np.nan, magnitude)
    parts = [_corners(np.power, part, exponent.ends) for part in (negative, _from(0, base.ends))]
    is_whole = is_fixed & (exponent.lower == np.floor(exponent.lower))
    return _hull(*parts, (-magnitude, magnitude)), (base.lower < 0) & ~is_whole


def _from(least: float, ends: Ends) -> Ends:
    lower, upper = ends
    is_reached = upper >= least
    lower = np.maximum(lower, least)
    return np.where(is_reached, lower, np.nan), np.where(is_reached, upper, np.nan)


def _positive_part(a: Interval) -> Ends:
    return _from(1.0 if a.is_whole else float(_SMALLEST), a.ends)


def _negative_part(a: Interval) -> Ends:
    lower, upper = _positive_part(a._replace(lower=-a.upper, upper=-a.lower))
    return -upper, -lower


def _corners(function: Callable[..., Any], *operands: Ends) -> Ends:
    """Bound a function that is monotone in each operand while the others are held."""
    return _hull([function(*corner) for corner in product(*operands)])


def _hull(*groups: Any) -> Ends:
    values = [value for group in groups for value in group]
    return reduce(np.fmin, values), reduce(np.fmax, values)


def _library_error(value: Any) -> Any:
    size = np.minimum(np.abs(value), _LARGEST)
    return _LIBRARY_ERROR * size + _SMALLEST * (size > 0)


def _any(flags: Any) -> Any:
    return reduce(np.logical_or, flags)
