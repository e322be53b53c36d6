"""Robust forests."""

from skrobust.ensemble._bagged import RobustForestClassifier

__all__ = ["RobustForestClassifier"]
