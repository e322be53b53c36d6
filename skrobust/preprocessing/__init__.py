"""Pipeline steps that proofs can see through."""

from skrobust._support import store_public_classes
from skrobust.preprocessing._derived import DerivedColumns

__all__ = ["DerivedColumns"]

store_public_classes(__name__)
