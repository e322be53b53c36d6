"""The parts of a threat's parameters, by the paths under which a search tunes them."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

_BY_COLUMN = ("features", "costs", "bounds", "derived")


def as_list(items: Any) -> list[Any]:
    return [] if items is None else list(items)


def parts_of(params: dict[str, Any]) -> dict[str, Any]:
    """Return each column's entry, and each field of a rule or cost, by its path."""
    parts = {}
    for name in _BY_COLUMN:
        for column, entry in params[name].items() if isinstance(params[name], Mapping) else ():
            parts[f"{name}__{column}"] = entry
            parts |= {f"{name}__{column}__{key}": getattr(entry, key) for key in _fields(entry)}
    return parts


def with_part(params: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """Return the parameter that `path` leads into, as a copy in which that part is `value`."""
    name, _, rest = path.partition("__")
    if name in _BY_COLUMN and isinstance(params[name], Mapping | None):
        entries = dict(params[name] or {})
        # A column's name may itself hold "__", as those from a ColumnTransformer do.
        columns = {str(column): column for column in entries}
        owner, _, field = rest.rpartition("__")
        if rest in columns:
            return {name: entries | {columns[rest]: value}}
        if owner in columns and field in _fields(entry := entries[columns[owner]]):
            return {name: entries | {columns[owner]: replace(entry, **{field: value})}}
        if owner not in columns and (is_dataclass(value) or name in ("bounds", "derived")):
            return {name: entries | {int(rest) if rest.isdecimal() else rest: value}}
    raise ValueError(
        f"Invalid parameter {path!r} for ThreatModel. Its parts are {list(parts_of(params))}."
    )


def _fields(entry: Any) -> list[str]:
    return [field.name for field in fields(entry)] if is_dataclass(entry) else []
