"""Proofs that a prediction cannot be changed, and counterexamples where it can."""

from skrobust._support import store_public_classes
from skrobust.certify._certificate import Certificate
from skrobust.certify._certify import certify
from skrobust.certify._problem import Problem as Problem
from skrobust.certify._prove import Proof as Proof
from skrobust.certify._prove import prove as prove
from skrobust.certify._upper_bound import accuracy_upper_bound

__all__ = ["Certificate", "accuracy_upper_bound", "certify"]

store_public_classes(__name__)
