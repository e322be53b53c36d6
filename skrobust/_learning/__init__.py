"""What trees, forests and networks share: validation, the training rows, and their bins."""

from skrobust._learning._binning_kernels import (
    LARGEST,
    MAX_CUTS,
    bin_cells,
    gap_midpoints,
    transposed,
)
from skrobust._learning._classifier import TableClassifier
from skrobust._learning._quantiles import cuts_at, extremes, quantiles, shares_below
from skrobust._learning._sample import Sample
from skrobust._learning._training_set import TrainingSet, integer_weights

__all__ = [
    "LARGEST",
    "MAX_CUTS",
    "Sample",
    "TableClassifier",
    "TrainingSet",
    "bin_cells",
    "cuts_at",
    "extremes",
    "gap_midpoints",
    "integer_weights",
    "quantiles",
    "shares_below",
    "transposed",
]
