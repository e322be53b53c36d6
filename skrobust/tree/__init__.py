"""Robust decision trees."""

from skrobust.tree._base import FixedTreeClassifier
from skrobust.tree._coevolution._nash import solve_zero_sum
from skrobust.tree._coevordt import CoEvoRDTClassifier
from skrobust.tree._robust_tree import RobustTreeClassifier

__all__ = ["CoEvoRDTClassifier", "FixedTreeClassifier", "RobustTreeClassifier", "solve_zero_sum"]
