"""A DataFrame or array in, the same kind out.

Inside the package, rows are one float64 matrix: a number stays itself, a category is its position
in the `Schema`, and a missing cell is NaN.
"""

from skrobust._table._containers import as_container, is_numeric_array, is_polars
from skrobust._table._estimator_input import (
    MAX_CATEGORIES,
    encode_labels,
    read_labels,
    read_rows,
    read_training_rows,
    row_weights,
)
from skrobust._table._schema import Schema, positions_in
from skrobust._table._table import Table, differs
from skrobust._table._types import ReferenceLike, TableLike

__all__ = [
    "MAX_CATEGORIES",
    "ReferenceLike",
    "Schema",
    "Table",
    "TableLike",
    "as_container",
    "differs",
    "encode_labels",
    "is_numeric_array",
    "is_polars",
    "positions_in",
    "read_labels",
    "read_rows",
    "read_training_rows",
    "row_weights",
]
