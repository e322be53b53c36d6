"""One view of a fitted model: its final estimator, and what the steps before it do per column."""

from skrobust._victim._ensemble import Ensemble
from skrobust._victim._gradient import Differentiable, Gradient, NoGradientError
from skrobust._victim._gradient_heads import is_skorch
from skrobust._victim._linear import is_linear, linear_scores
from skrobust._victim._pinned import pinned
from skrobust._victim._steps import (
    Kind,
    Partition,
    Pieces,
    Preprocessing,
    Reach,
    Stops,
    Visits,
    column_limits,
    piece_ends,
)
from skrobust._victim._tree_readers import is_tree_model, read_trees
from skrobust._victim._unwrap import UnsupportedModelError, defined_by, unwrap
from skrobust._victim._view import Victim

__all__ = [
    "Differentiable",
    "Ensemble",
    "Gradient",
    "Kind",
    "NoGradientError",
    "Partition",
    "Pieces",
    "Preprocessing",
    "Reach",
    "Stops",
    "UnsupportedModelError",
    "Victim",
    "Visits",
    "column_limits",
    "defined_by",
    "is_linear",
    "is_skorch",
    "is_tree_model",
    "linear_scores",
    "piece_ends",
    "pinned",
    "read_trees",
    "unwrap",
]
