"""The containers in which users give rows."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, Union

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import polars as pl

TableLike: TypeAlias = Union[np.ndarray, pd.DataFrame, "pl.DataFrame", Sequence[Sequence[Any]]]
ReferenceLike: TypeAlias = TableLike | tuple[TableLike, ArrayLike] | None
