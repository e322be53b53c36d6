"""Transformers that search for adversarial rows. What they find bounds robustness from above."""

from skrobust.attacks._random_search import RandomSearch

__all__ = ["RandomSearch"]
