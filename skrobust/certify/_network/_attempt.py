"""The prover under the protocol of `attempt`."""

from typing import Any

import numpy as np

from skrobust._victim import Victim, defined_by
from skrobust.certify._goal import Goal
from skrobust.certify._network import _prover
from skrobust.certify._prover import Batch


def is_network(estimator: Any) -> bool:
    return defined_by(estimator) in ("skrobust.BaseNetClassifier", "sklearn.MLPClassifier")


class NetworkProver(_prover.NetworkProver):
    def __init__(self, member: Any, region: Any) -> None:
        super().__init__(member.members[0] if isinstance(member, Victim) else member, region)
        self._region = region

    def attempt(self, rows: Any, labels: Any, effort: int, stop: np.ndarray) -> Any:
        goal = Goal.of(self._network.n_classes, None)
        return self.decide(Batch(rows, self._region[rows], effort, stop), labels, goal)[:2]
