"""A clock for time limits, which stands still while kernels are compiled."""

import math
import time

from numba.core import event

_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)


def _working_time() -> float:
    """Return seconds from an arbitrary start. Compiling would use up a first call's whole limit."""
    return time.monotonic() - (_compiling.duration if _compiling.done else 0.0)


class Clock:
    """Counts down from `limit` seconds; None never runs out."""

    def __init__(self, limit: float | None) -> None:
        self.limit, self._start = limit, _working_time()

    @property
    def elapsed(self) -> float:
        return _working_time() - self._start

    @property
    def left(self) -> float:
        return math.inf if self.limit is None else max(0.0, self.limit - self.elapsed)

    @property
    def time_limit(self) -> float | None:
        """The time that is left, as a ``time_limit`` argument."""
        return None if self.limit is None else self.left

    @property
    def spent_share(self) -> float:
        if self.limit is None:
            return 0.0
        return self.elapsed / self.limit if self.limit else 1.0

    def share(self, fraction: float) -> "Clock":
        """Start a clock for a step. What the step does not use stays for the following ones."""
        return Clock(None if self.limit is None else fraction * self.left)
