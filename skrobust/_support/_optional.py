"""Optional dependencies."""

import importlib
from typing import Any

_DISTRIBUTIONS = {"distributed": "dask[distributed]"}


def import_optional(module: str, purpose: str) -> Any:
    """Import `module`, or say which command installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise ImportError(
            f"{purpose} needs {package}. Install it with: "
            f"pip install {_DISTRIBUTIONS.get(package, package)}"
        ) from error
