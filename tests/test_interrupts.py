"""Ctrl-C comes out of compiled code as KeyboardInterrupt, which no search mistakes for a fault."""

import ctypes
import signal
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import event

from skrobust._support import kernel

# Does what Python's C handler does on Ctrl-C, so a kernel can be interrupted at a known moment.
press_ctrl_c = ctypes.CFUNCTYPE(None)(("PyErr_SetInterrupt", ctypes.pythonapi))
uncachable = pytest.mark.filterwarnings("ignore:Cannot cache compiled function")


class Pair(NamedTuple):
    first: np.ndarray
    second: np.ndarray


def an_array(cells):
    press_ctrl_c()
    return cells


def a_tuple(cells):
    press_ctrl_c()
    return cells, cells


def a_named_tuple(cells):
    press_ctrl_c()
    return Pair(cells, cells)


@uncachable
@pytest.mark.parametrize("function", [an_array, a_tuple, a_named_tuple])
def test_whatever_a_kernel_returns(function):
    compiled = kernel(function)
    for _ in range(2):  # the first call compiles
        with pytest.raises(KeyboardInterrupt):
            compiled(np.ones(2))
            signal.getsignal(signal.SIGINT)  # Python code, in which the interrupt can be raised
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@uncachable
def test_a_handler_of_the_user_is_called_once_and_kept():
    heard, compiled = [], kernel(a_tuple)
    before = signal.signal(signal.SIGINT, lambda number, _: heard.append(number))
    try:
        results = [compiled(np.ones(2)) for _ in range(2)]
    finally:
        signal.signal(signal.SIGINT, before)
    assert heard == [signal.SIGINT] * 2
    np.testing.assert_array_equal(results, np.ones((2, 2, 2)))


@uncachable
def test_an_interrupt_that_the_compiler_swallows_is_not_lost(monkeypatch):
    class InACallback(event.Listener):
        def on_start(self, _):
            ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGINT))()

        def on_end(self, _):
            pass

    swallowed, compiled = [], kernel(an_array)
    monkeypatch.setattr(sys, "unraisablehook", swallowed.append)
    with event.install_listener("numba:compile", InACallback()), pytest.raises(KeyboardInterrupt):
        compiled.compile("(float64[::1],)")
    assert swallowed
