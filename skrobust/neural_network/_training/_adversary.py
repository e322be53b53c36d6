"""The worst case that robust training minimises: found by PGD, or bounded by intervals."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear, one_hot

from skrobust.neural_network._frozen import Column, spans
from skrobust.neural_network._training._module import Network
from skrobust.threat import Budget


class Adversary:
    """Turns a batch into its worst-case logits, using a share `strength` of the threat."""

    def __init__(self, columns: tuple[Column, ...], budget: Budget, device: torch.device) -> None:
        places = spans(columns)
        self.choices = [
            (places[index], torch.from_numpy(columns[index].encode(options)).float().to(device))
            for index, options in budget.choices.items()
        ]

    def logits(
        self, network: Network, batch: dict[str, Tensor], labels: Tensor, strength: float
    ) -> Tensor:
        raise NotImplementedError


class IntervalBounds(Adversary):
    """Interval bound propagation (Gowal et al. 2018). The loss bounds that of any reachable row."""

    def logits(
        self, network: Network, batch: dict[str, Tensor], labels: Tensor, strength: float
    ) -> Tensor:
        first, *others = network.layers
        centre, radius = self._first_layer(first, batch, strength)
        if not others:
            return centre + radius * (1 - 2 * one_hot(labels, centre.shape[1]))
        for layer in others:
            low, high = (centre - radius).relu(), (centre + radius).relu()
            centre, spread = layer((high + low) / 2), (high - low) / 2
            if layer is not others[-1]:
                radius = linear(spread, layer.weight.abs())
        # Bounding each margin against the true class is tighter than bounding each logit.
        margins = layer.weight - layer.weight[labels, None]
        return centre + (margins.abs() * spread[:, None]).sum(dim=2)

    def _first_layer(
        self, layer: torch.nn.Linear, batch: dict[str, Tensor], strength: float
    ) -> tuple[Tensor, Tensor]:
        inputs, lower, upper = batch["inputs"], batch["lower"], batch["upper"]
        centre = layer(inputs.lerp((upper + lower) / 2, strength))
        radius = linear((upper - lower) * (strength / 2), layer.weight.abs())
        # A cell takes one option at a time, so its one-hot inputs are not a box.
        for (span, codes), free in zip(self.choices, batch["free"].T, strict=True):
            weight = layer.weight[:, span]
            own, options = linear(inputs[:, span], weight), linear(codes, weight)
            rise, fall = (options.amax(dim=0) - own).relu(), (own - options.amin(dim=0)).relu()
            share = free[:, None] * (strength / 2)
            centre, radius = centre + (rise - fall) * share, radius + (rise + fall) * share
        return centre, radius


class ProjectedGradient(Adversary):
    """PGD from a random start (Madry et al. 2018), over the box of inputs and the options."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        budget: Budget,
        device: torch.device,
        n_steps: int,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(columns, budget, device)
        self.n_steps = n_steps
        self.rng = rng

    def logits(
        self, network: Network, batch: dict[str, Tensor], labels: Tensor, strength: float
    ) -> Tensor:
        return network(batch["inputs"].lerp(self.attack(network, batch, labels), strength))

    def attack(self, network: Network, batch: dict[str, Tensor], labels: Tensor) -> Tensor:
        inputs, lower, upper = batch["inputs"], batch["lower"], batch["upper"]
        start = torch.from_numpy(self.rng.random(inputs.shape, dtype=np.float32)).to(inputs.device)
        points, step = lower.lerp(upper, start), (upper - lower) * (1.25 / self.n_steps)
        pull = torch.zeros_like(inputs)
        for _ in range(self.n_steps):
            with torch.enable_grad():
                loss = cross_entropy(network(points.requires_grad_()), labels, reduction="sum")
                (gradient,) = torch.autograd.grad(loss, points)
            points = points.detach().addcmul(step, gradient.sign()).clamp(lower, upper)
            pull += gradient  # the sum keeps the choice from swinging between two options
            for (span, codes), free in zip(self.choices, batch["free"].T, strict=True):
                gain, best = (pull[:, span] @ codes.T).max(dim=1)
                moves = (gain > (pull[:, span] * inputs[:, span]).sum(dim=1)) & (free > 0)
                points[:, span] = torch.where(moves[:, None], codes[best], inputs[:, span])
        return points
