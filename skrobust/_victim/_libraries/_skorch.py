"""skorch networks."""

from typing import Any

from skrobust._victim._adapter import Adapter
from skrobust.describe import Description


class Skorch(Adapter):
    reads = ("skorch.NeuralNet", "skorch.NeuralNetClassifier", "skorch.NeuralNetBinaryClassifier")
    has_gradient = True

    def describe(self, X: Any) -> Description:
        from skrobust.neural_network import describe_skorch  # loads torch

        return describe_skorch(self.estimator, X)

    def autograd(self) -> Any:
        from skrobust.neural_network import SkorchHead  # loads torch

        return SkorchHead(self.estimator)
