"""Proofs that a prediction cannot be changed, and counterexamples where it can."""

from skrobust.certify._certificate import Certificate
from skrobust.certify._certify import certify
from skrobust.certify._upper_bound import accuracy_upper_bound

__all__ = ["Certificate", "accuracy_upper_bound", "certify"]
