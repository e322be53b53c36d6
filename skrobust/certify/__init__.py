"""Proofs that a prediction cannot be changed, and counterexamples where it can."""

from skrobust.certify._certificate import Certificate
from skrobust.certify._certify import certify

__all__ = ["Certificate", "certify"]
