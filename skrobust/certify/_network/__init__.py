"""Dense networks: linear bounds, with branch and bound over inputs and ReLUs."""

from skrobust.certify._network._layers import is_network
from skrobust.certify._network._prover import NetworkProver

__all__ = ["NetworkProver", "is_network"]
