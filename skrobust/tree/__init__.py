"""Robust decision trees, and ways to inspect, store and repair a tree."""

from skrobust._support import store_public_classes
from skrobust.tree._base import BaseTreeClassifier as BaseTreeClassifier
from skrobust.tree._base import FixedTreeClassifier
from skrobust.tree._coevolution._islands import IslandPlan as IslandPlan
from skrobust.tree._coevolution._islands import evolve_islands as evolve_islands
from skrobust.tree._coevolution._nash import solve_zero_sum
from skrobust.tree._coevordt import CoEvoRDTClassifier
from skrobust.tree._export import export_text
from skrobust.tree._import import as_our_tree as as_our_tree
from skrobust.tree._json import from_json, to_json
from skrobust.tree._json_fields import read_scores as read_scores
from skrobust.tree._json_fields import read_tree as read_tree
from skrobust.tree._json_fields import require as require
from skrobust.tree._json_fields import write_tree as write_tree
from skrobust.tree._meta_silvae import MetaSilvaeClassifier
from skrobust.tree._plot import plot_tree
from skrobust.tree._relabel import relabel
from skrobust.tree._robust_tree import GreedyGrower as GreedyGrower
from skrobust.tree._robust_tree import RobustTreeClassifier
from skrobust.tree._search._reach import OBEYED as OBEYED
from skrobust.tree._structure import Tree as Tree

__all__ = [
    "CoEvoRDTClassifier",
    "FixedTreeClassifier",
    "MetaSilvaeClassifier",
    "RobustTreeClassifier",
    "export_text",
    "from_json",
    "plot_tree",
    "relabel",
    "solve_zero_sum",
    "to_json",
]

store_public_classes(__name__)
