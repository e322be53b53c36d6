"""Pick the reader of a step, unless the step may do something that the reader does not know.

To read another library, write a file with ``read(step, inputs)`` and ``OPTIONS``, the names of
the parameters that it has allowed for, and list it in `_LIBRARIES`.
"""

import inspect
from functools import cache
from typing import Any

from skrobust._victim._steps import (
    _category_encoders,
    _declared,
    _feature_engine,
    _optbinning,
    _sklearn,
)
from skrobust._victim._steps._maps import ColumnMap, Inputs
from skrobust._victim._unwrap import defined_by

_LIBRARIES = {
    "sklearn": _sklearn,
    "imblearn": _sklearn,  # for its Pipeline
    "feature_engine": _feature_engine,
    "category_encoders": _category_encoders,
    "optbinning": _optbinning,
}
# A subclass may replace these, since they play no part in transform.
_HARMLESS_OVERRIDES = {
    *("__init__", "__repr__", "__sklearn_tags__", "__sklearn_clone__", "_more_tags"),
    *("fit", "partial_fit", "fit_transform", "inverse_transform", "get_feature_names_out"),
    *("get_params", "set_params", "_get_support_mask"),
}
# Their options say how to choose the columns, and the fitted step tells us its choice.
_SELECTORS = ("sklearn.SelectorMixin", "feature_engine.BaseSelector")


def is_declared(step: Any) -> bool:
    return hasattr(step, "describe_step")


def read_step(step: Any, inputs: Inputs) -> list[ColumnMap] | None:
    """Return a map for each output of a single step, or None if it has no reader."""
    if is_declared(step):
        return _declared.read(step, inputs)
    reader = _LIBRARIES.get(_library_of(step))
    return reader.read(step, inputs) if reader else None


def objection(step: Any) -> str | None:
    """Say why the reader of a step's class may be wrong about it; None if there is no reason."""
    if is_declared(step):
        # The description of a base class says nothing of a transform that a subclass has replaced.
        owners = [vars(step), *map(vars, type(step).__mro__)]
        nearest = next(names for names in owners if {"transform", "describe_step"} & names.keys())
        return None if "describe_step" in nearest else "overrides the transform that was described"
    library = _library_of(step)
    if library not in _LIBRARIES:
        return None
    if method := _overridden_method(step):
        return f"overrides {method}"
    if defined_by(step, "transform") not in _SELECTORS and (option := _unknown_option(step)):
        return f"sets {option}, an option that is not known here"
    return None


def name_of(step: Any) -> str:
    """Return a step's name for messages, such as ``FunctionTransformer(log)``."""
    function = getattr(step, "func", None)
    inner = "" if function is None else f"({getattr(function, '__name__', function)})"
    return type(step).__name__ + inner


def _package(owner: type) -> str:
    return owner.__module__.partition(".")[0]


def _library_class(step: Any) -> type | None:
    """Return the nearest base class that belongs to a known library and has a transform."""
    bases = type(step).__mro__
    return next((b for b in bases if _package(b) in _LIBRARIES and hasattr(b, "transform")), None)


def _library_of(step: Any) -> str:
    base = _library_class(step)
    return _package(base) if base else ""


def _overridden_method(step: Any) -> str | None:
    base, bases = _library_class(step), type(step).__mro__
    for members in [vars(step), *(vars(b) for b in bases[:-1] if _package(b) not in _LIBRARIES)]:
        for name, member in members.items():
            is_code = inspect.isroutine(member) or isinstance(member, property)
            is_generated = name.startswith("set_") and name.endswith("_request")
            is_new_code = is_code or (name == "transform" and callable(member))
            is_harmless = is_generated or name in _HARMLESS_OVERRIDES
            if is_new_code and hasattr(base, name) and not is_harmless:
                return name
    return None


def _unknown_option(step: Any) -> str | None:
    """Find a parameter that is newer than the reader. Its default keeps the old behaviour."""
    for name, default in _unknown_parameters(_library_class(step)).items():
        value = getattr(step, name, default)
        if value is not default and repr(value) != repr(default):
            return name
    return None


@cache
def _unknown_parameters(base: type) -> dict[str, Any]:
    known = _LIBRARIES[_package(base)].OPTIONS.split()
    parameters = inspect.signature(base).parameters
    return {name: parameters[name].default for name in parameters if name not in known}
