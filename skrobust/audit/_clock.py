"""One time limit, shared out among steps."""

import math

from skrobust._support import check_number, working_time


class Clock:
    """Counts down from `time_limit` seconds; None never runs out."""

    def __init__(self, time_limit: float | None) -> None:
        check_number("time_limit", time_limit, optional=True)
        self._deadline = math.inf if time_limit is None else working_time() + time_limit

    @property
    def left(self) -> float:
        return max(0.0, self._deadline - working_time())

    @property
    def time_limit(self) -> float | None:
        """The time that is left, as a ``time_limit`` argument."""
        return None if self._deadline == math.inf else self.left

    def share(self, fraction: float) -> "Clock":
        """Start a clock for a step. What the step does not use stays for the following ones."""
        return Clock(None if self._deadline == math.inf else fraction * self.left)
