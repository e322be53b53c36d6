"""What a fitted model computes, as plain data. Proofs and gradients see nothing else of it.

A model of your own gets proofs by returning a `Description` from ``__skrobust_describe__``.
"""

from skrobust._support import store_public_classes
from skrobust.describe._calibrators import Calibrated as Calibrated
from skrobust.describe._calibrators import Interpolation as Interpolation
from skrobust.describe._calibrators import Logistic as Logistic
from skrobust.describe._calibrators import LogOdds as LogOdds
from skrobust.describe._calibrators import tempered as tempered
from skrobust.describe._description import Constant, Description
from skrobust.describe._linear import LinearMap
from skrobust.describe._links import Link
from skrobust.describe._links import Margin as Margin
from skrobust.describe._links import Normalised as Normalised
from skrobust.describe._links import Response as Response
from skrobust.describe._links import Softmax as Softmax
from skrobust.describe._network import Column as Column
from skrobust.describe._network import DenseNetwork
from skrobust.describe._network import encode_columns as encode_columns
from skrobust.describe._network import spans as spans
from skrobust.describe._rounding import DOUBLE as DOUBLE
from skrobust.describe._rounding import SINGLE as SINGLE
from skrobust.describe._rounding import dot_product_error as dot_product_error
from skrobust.describe._rounding import link_error as link_error
from skrobust.describe._steps import ColumnWise, Monotone, PiecewiseConstant, declare_step
from skrobust.describe._steps import checked_description as checked_description
from skrobust.describe._trees import MalformedTreeError as MalformedTreeError
from skrobust.describe._trees import Nodes, TreeSum
from skrobust.describe._trees import lookup_edges as lookup_edges
from skrobust.describe._trees import overridden as overridden

__all__ = [
    "ColumnWise",
    "Constant",
    "DenseNetwork",
    "Description",
    "LinearMap",
    "Link",
    "Monotone",
    "Nodes",
    "PiecewiseConstant",
    "TreeSum",
    "declare_step",
]

store_public_classes(__name__)
