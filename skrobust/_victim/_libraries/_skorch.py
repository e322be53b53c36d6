"""skorch networks."""

from typing import Any

from skrobust._victim._adapter import Adapter


class Skorch(Adapter):
    reads = ("skorch.NeuralNet", "skorch.NeuralNetClassifier", "skorch.NeuralNetBinaryClassifier")
    has_gradient = True

    def autograd(self) -> Any:
        from skrobust.neural_network import SkorchHead  # loads torch

        return SkorchHead(self.estimator)
