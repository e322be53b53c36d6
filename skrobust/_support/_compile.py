"""The one way in which numba kernels are compiled."""

import inspect
import zlib
from collections.abc import Callable
from typing import Any

import numba

_source_digests: dict[str, int] = {}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a serial, GIL-free kernel, cached on disk where a cache folder is writable.

    Kernels are never ``parallel=True``: numba's own threads abort under joblib's, kill forked
    children and reset torch's thread count. Run kernels side by side with `thread_pool`.
    """
    # numba names cache files after the function, and does not notice when a callee in another
    # file changes. The digest in the name makes it notice.
    function.__qualname__ += f"_{_source_digest(function):08x}"
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # no writable cache folder
        return numba.njit(function, nogil=True, error_model="numpy")


def _source_digest(function: Callable[..., Any]) -> int:
    """Checksum the function's file, and the files from which it imports other kernels."""
    if function.__module__ not in _source_digests:
        imported = {getattr(value, "__module__", None) for value in function.__globals__.values()}
        callees = sorted(digest for name, digest in _source_digests.items() if name in imported)
        source = inspect.getsource(inspect.getmodule(function) or function)
        _source_digests[function.__module__] = zlib.crc32(f"{callees}{source}".encode())
    return _source_digests[function.__module__]
