"""Which method of proof suits which model."""

from collections.abc import Callable
from typing import Any

from skrobust._victim import UnsupportedModelError, Victim, is_linear, is_tree_model
from skrobust.certify._constant import ConstantProver, is_constant
from skrobust.certify._linear import LinearProver
from skrobust.certify._network import NetworkProver, is_network
from skrobust.certify._prover import Prover
from skrobust.certify._trees import TreeProver
from skrobust.threat import Region

# Pairs of a test on the final estimator and a factory. The first that suits is used.
_PROVERS: list[tuple[Callable[[Any], bool], Callable[[Victim, Region], Prover]]] = [
    (is_tree_model, TreeProver),
    (is_linear, LinearProver),
    (is_network, NetworkProver),
    (is_constant, ConstantProver),
]


def prover_for(victim: Victim, region: Region) -> Prover:
    """Set up the proof of `victim` over `region`, or raise `UnsupportedModelError`."""
    for suits, factory in _PROVERS:
        if suits(victim.estimator):
            return factory(victim, region)
    raise UnsupportedModelError(f"certify cannot read {type(victim.estimator).__name__}")
