"""Linear models: each raw column adds to a lead on its own."""

from skrobust.certify._linear._prover import LinearProver

__all__ = ["LinearProver"]
