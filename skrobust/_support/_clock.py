"""A clock for time limits, which stands still while kernels are compiled."""

import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def working_time() -> float:
    """Return seconds from an arbitrary start. Compiling would use up a first call's whole limit."""
    return time.monotonic() - (_compiling.duration if _compiling.done else 0.0)
