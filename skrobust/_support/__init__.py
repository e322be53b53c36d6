"""Plumbing that knows nothing of threats or models."""

from skrobust._support._clock import working_time
from skrobust._support._compile import kernel
from skrobust._support._floats import last_double
from skrobust._support._optional import import_optional
from skrobust._support._parameters import check_choice, check_number
from skrobust._support._random import generator_from
from skrobust._support._threads import ThreadMap, thread_pool

__all__ = [
    "ThreadMap",
    "check_choice",
    "check_number",
    "generator_from",
    "import_optional",
    "kernel",
    "last_double",
    "thread_pool",
    "working_time",
]
