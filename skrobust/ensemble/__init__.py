"""Robust forests."""

from skrobust._support import store_public_classes
from skrobust.ensemble._bagged import RobustForestClassifier
from skrobust.ensemble._coevo_forest import CoEvoForestClassifier

__all__ = ["CoEvoForestClassifier", "RobustForestClassifier"]

store_public_classes(__name__)
