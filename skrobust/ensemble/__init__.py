"""Robust boosting and forests, and ways to take them to production."""

from skrobust._support import store_public_classes
from skrobust.ensemble._bagged import RobustForestClassifier
from skrobust.ensemble._boosting._classifier import RobustBoostingClassifier
from skrobust.ensemble._coevo_forest import CoEvoForestClassifier

__all__ = ["CoEvoForestClassifier", "RobustBoostingClassifier", "RobustForestClassifier"]

store_public_classes(__name__)
