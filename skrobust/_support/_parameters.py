"""Checks of scalar parameters, with errors that name the parameter."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(
    name: str,
    value: Any,
    *,
    low: float = 0,
    high: float = math.inf,
    above_low: bool = False,
    integer: bool = False,
    optional: bool = False,
) -> None:
    """Require a finite number from `low` (excluded if `above_low`) to `high`."""
    if value is None and optional:
        return
    is_number = isinstance(value, Integral if integer else Real) and not isinstance(value, bool)
    in_range = is_number and math.isfinite(value) and low <= value <= high
    if in_range and (value > low or not above_low):
        return
    limits = [f"{'>' if above_low else '>='} {low}"] if low > -math.inf else []
    limits += [f"<= {high}"] if high < math.inf else []
    expected = " ".join(["an integer" if integer else "a finite number", " and ".join(limits)])
    raise ValueError(
        f"{name} must be {expected.strip()}{' or None' if optional else ''}, got {value!r}."
    )


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    """Require one of `choices`."""
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ValueError(f"{name} must be one of {list(choices)}, got {value!r}.")


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")


def check_n_jobs(n_jobs: Any) -> None:
    check_number("n_jobs", n_jobs, low=-math.inf, integer=True, optional=True)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0.")
