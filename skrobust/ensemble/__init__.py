"""Robust forests."""

from skrobust.ensemble._bagged import RobustForestClassifier
from skrobust.ensemble._coevo_forest import CoEvoForestClassifier

__all__ = ["CoEvoForestClassifier", "RobustForestClassifier"]
