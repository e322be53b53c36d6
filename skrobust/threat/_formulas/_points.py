"""The value of a formula at each of some rows.

A value is a float64, and a condition is 1 or 0. NaN stands for two things that are kept apart:
*missing*, because an input is, and *undefined*, as after a division by zero or an overflow. Both
spread to the result, except that one false side settles an ``and`` and one true side an ``or``.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from skrobust.threat._formulas._compile import Formula, Operation

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "positive": np.positive,
    "negative": np.negative,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "min": np.minimum,
    "max": np.maximum,
    "<": np.less,
    "<=": np.less_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "not": np.logical_not,
}


class Outcome(NamedTuple):
    """Per row, a value, and whether it is NaN for being undefined."""

    value: Any
    is_undefined: Any = np.False_


def evaluate(formula: Formula, points: np.ndarray) -> Outcome:
    """Compute `formula` on encoded rows."""
    outcomes: list[Outcome] = []
    with np.errstate(all="ignore"):
        for step in formula.operations:
            operands = [outcomes[position] for position in step.operands]
            if step.name == "decode":
                outcomes.append(Outcome(decode(formula, step, operands[0].value)))
            else:
                outcomes.append(_apply(step, operands, points))
    return Outcome(outcomes[-1].value, np.broadcast_to(outcomes[-1].is_undefined, len(points)))


def decode(formula: Formula, step: Operation, codes: np.ndarray) -> np.ndarray:
    if (codes >= len(step.detail)).any():
        raise ValueError(
            f"The formula {formula.text!r} meets a category that the reference data lack."
        )
    return np.append(step.detail, np.nan)[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def _apply(step: Operation, operands: list[Outcome], points: np.ndarray) -> Outcome:
    if step.name == "number":
        return Outcome(np.float64(step.detail))
    if step.name == "column":
        return Outcome(np.array(points[:, step.detail]))
    values = [operand.value for operand in operands]
    has_gap = reduce(np.logical_or, map(np.isnan, values))
    is_undefined = reduce(np.logical_or, [operand.is_undefined for operand in operands])
    if step.name in ("and", "or"):
        deciding = step.name == "or"
        left, right = ((np.abs(value) > 0) if deciding else (value == 0) for value in values)
        value = np.where(left | right, deciding, np.where(has_gap, np.nan, not deciding))
        return Outcome(value, is_undefined & ~(left | right))
    value = FUNCTIONS[step.name](*values)
    fails = ~np.isfinite(value) & ~has_gap
    return Outcome(np.where(has_gap | fails, np.nan, value), is_undefined | fails)
