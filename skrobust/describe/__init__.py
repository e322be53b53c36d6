"""What a fitted model computes, as plain data. Proofs and gradients see nothing else of it."""

from skrobust._support import store_public_classes
from skrobust.describe._steps import ColumnWise, Monotone, PiecewiseConstant, declare_step
from skrobust.describe._steps import checked_description as checked_description

__all__ = ["ColumnWise", "Monotone", "PiecewiseConstant", "declare_step"]

store_public_classes(__name__)
