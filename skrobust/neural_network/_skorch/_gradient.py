"""Input gradients of a user's own skorch network, by autograd."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch


class SkorchHead:
    """The scores of a fitted skorch classifier, as a differentiable function of its inputs."""

    def __init__(self, net: Any) -> None:
        # A copy, since evaluation mode and frozen weights must not leak into the user's network.
        self.module = copy.deepcopy(net.module_).eval().requires_grad_(False)
        self.example = next(self.module.parameters(), torch.zeros(0))
        self.gives_probabilities = isinstance(net.criterion_, torch.nn.NLLLoss | torch.nn.BCELoss)
        self.threshold = getattr(net, "threshold", 0.5)
        self.resolution = torch.finfo(self.example.dtype).eps

    def __call__(self, inputs: np.ndarray) -> tuple[np.ndarray, Callable[..., np.ndarray]]:
        """Return the logits, and a function from their weights to the inputs' gradient."""
        with torch.enable_grad():
            leaf = torch.tensor(inputs).to(self.example).requires_grad_()
            logits = self._logits(self.module(leaf))

        def backward(weights: np.ndarray) -> np.ndarray:
            if not logits.requires_grad:  # the module detaches its input
                return np.zeros_like(inputs)
            (gradient,) = torch.autograd.grad(
                logits,
                leaf,
                torch.from_numpy(weights).to(logits),
                retain_graph=True,
                materialize_grads=True,
            )
            return gradient.cpu().numpy()

        return logits.detach().cpu().numpy().astype(np.float64), backward

    def _logits(self, output: Any) -> torch.Tensor:
        output = output[0] if isinstance(output, tuple) else output
        output = output.reshape(len(output), -1)
        # With NLLLoss, skorch expects probabilities, but some modules end in log_softmax.
        are_probabilities = self.gives_probabilities and bool((output >= 0).all())
        tiny = torch.finfo(output.dtype).tiny
        if output.shape[1] > 1:
            return torch.log(output + tiny) if are_probabilities else output
        if are_probabilities:
            output = torch.log(output + tiny) - torch.log(1 - output + tiny)
        at_threshold = float(np.log(self.threshold / (1 - self.threshold)))
        return torch.cat([torch.full_like(output, at_threshold), output], dim=1)
