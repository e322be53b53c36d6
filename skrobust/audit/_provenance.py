"""What it takes to repeat an audit: the date, the versions, the data and the parameters."""

import hashlib
import json
import platform
import re
import sys
from collections.abc import Iterator
from datetime import datetime
from importlib import metadata
from typing import Any

import numpy as np

import skrobust
from skrobust._table import Table
from skrobust.audit._tables import Line
from skrobust.threat import ThreatModel

_LIBRARIES = ["sklearn", "numpy", "scipy", "pandas", "numba"]
_LONGEST_VALUE = 2000  # characters; a parameter may be a whole table


def today() -> str:
    return datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z")


def versions(models: list[Any]) -> str:
    """Name Python, the libraries that we stand on, and those that `models` are built from."""
    modules = {type(part).__module__ for model in models for _, part in _parts(model)}
    used = {module.partition(".")[0] for module in modules}
    if any(module.startswith(("skorch", "skrobust.neural_network")) for module in modules):
        used |= {"torch", "skorch"}
    found = {"Python": platform.python_version(), "skrobust": skrobust.__version__}
    for name in [*_LIBRARIES, *sorted(used)]:
        if version := _version(name):
            found["scikit-learn" if name == "sklearn" else name] = version
    return ", ".join(f"{name} {version}" for name, version in found.items())


def _version(module: str) -> str | None:
    try:
        return getattr(sys.modules.get(module), "__version__", None) or metadata.version(module)
    except metadata.PackageNotFoundError:
        return None


def fingerprint(table: Table, y: np.ndarray | None, weights: np.ndarray | None = None) -> str:
    """Give the size and the SHA-256 of the column names, cells, labels and weights, in order.

    It depends on what the cells hold, and not on their container, dtype or index.
    """
    digest = hashlib.sha256()

    def add_text(values: Any) -> None:
        digest.update(json.dumps(list(map(str, values))).encode())

    def add_numbers(values: np.ndarray) -> None:  # with one NaN and one zero
        digest.update(np.where(np.isnan(values), np.nan, values + 0.0).astype("<f8").tobytes())

    for column, known in enumerate(table.schema.categories):
        add_text([table.schema.name(column)])
        cells = table.values[:, column]
        if known is not None:  # number the categories that occur, in the order of their text
            used = np.unique(cells[~np.isnan(cells)]).astype(np.intp)
            names, ranks = np.unique([str(known[code]) for code in used], return_inverse=True)
            add_text(names)
            cells = np.where(np.isnan(cells), np.nan, np.r_[ranks, 0][np.searchsorted(used, cells)])
        add_numbers(cells)
    if y is not None:
        add_text(y.tolist())
    if weights is not None:
        add_numbers(weights)
    n_rows, n_columns = table.values.shape
    return f"{n_rows:,} rows, {n_columns:,} columns, SHA-256 {digest.hexdigest()}"


def in_full(threat: ThreatModel) -> str:
    """Return the code that states `threat`. Its ``repr`` would cut long rules short."""
    defaults = ThreatModel().get_params(deep=False)
    with np.printoptions(threshold=sys.maxsize, linewidth=sys.maxsize, floatmode="unique"):
        stated = [
            f"{name}={value!r}"
            for name, value in threat.get_params(deep=False).items()
            if name == "epsilon" or repr(value) != repr(defaults.get(name))
        ]
    return f"ThreatModel({', '.join(stated)})"


def parameter_lines(model: Any) -> Iterator[Line]:
    """Yield the class and the parameters of `model`, and of each estimator inside it."""
    for path, part in _parts(model):
        text = ", ".join(f"{name}={_shown(value)}" for name, value in _parameters(part).items())
        yield {"part": path, "class": type(part).__name__, "parameters": text}


def _parts(model: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    yield path, model
    for name, value in _parameters(model).items():
        if _is_estimator(value):
            yield from _parts(value, f"{path}__{name}" if path else name)
        elif isinstance(value, list):  # the steps of a Pipeline, or the like
            for step in value:
                if isinstance(step, tuple) and len(step) > 1 and _is_estimator(step[1]):
                    yield from _parts(step[1], f"{path}__{step[0]}" if path else str(step[0]))


def _parameters(model: Any) -> dict[str, Any]:
    if hasattr(model, "best_estimator_"):  # a search answers with its winner
        return {"best_params_": model.best_params_, "best_estimator_": model.best_estimator_}
    if _is_estimator(model):
        return model.get_params(deep=False)
    if hasattr(model, "save_config"):  # an xgboost.Booster
        return json.loads(model.save_config())["learner"]
    parameters = getattr(model, "params", None)  # a lightgbm.Booster
    return parameters if isinstance(parameters, dict) else {}


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _shown(value: Any) -> str:
    if _is_estimator(value):
        return type(value).__name__  # it has a line of its own
    if isinstance(value, list | tuple):
        brackets = "[]" if isinstance(value, list) else "()"
        text = f"{brackets[0]}{', '.join(map(_shown, value[:_LONGEST_VALUE]))}{brackets[1]}"
    else:
        text = re.sub(r" at 0x[0-9a-fA-F]+>", ">", " ".join(repr(value).split()))
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
