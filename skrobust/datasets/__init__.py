"""The data sets of the tree study and of the D-Layers paper, and two that drift over time."""

from skrobust.datasets._catalogue import DATASETS, DLAYERS_TASKS, TREE_TASKS
from skrobust.datasets._loaders import load_dataset, load_dlayers_task, load_tree_task
from skrobust.datasets._made_up import make_loans

__all__ = [
    "DATASETS",
    "DLAYERS_TASKS",
    "TREE_TASKS",
    "load_dataset",
    "load_dlayers_task",
    "load_tree_task",
    "make_loans",
]
