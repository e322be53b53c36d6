"""Formulas over columns: parsed, never run as Python, and computed at points or over boxes."""

from skrobust.threat._formulas._compile import Formula, compile_formula, is_boolean
from skrobust.threat._formulas._intervals import Interval, bound
from skrobust.threat._formulas._parse import names_in, parse
from skrobust.threat._formulas._points import evaluate

__all__ = [
    "Formula",
    "Interval",
    "bound",
    "compile_formula",
    "evaluate",
    "is_boolean",
    "names_in",
    "parse",
]
