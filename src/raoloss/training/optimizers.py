"""SGD and AdamW with a rate for each member, which torch's optimisers lack. The trainer applies the weight decay."""

from collections.abc import Iterator

import torch
from torch import Tensor

from raoloss.training.batches import Batch
from raoloss.training.network import Network


def _backward(network: Network, layers: list[Tensor], delta: Tensor) -> Iterator[tuple[int, Tensor]]:
    """Each layer's number and the gradient of its output, last first. A layer may be changed once it is yielded."""
    for layer in range(len(network.weights), 0, -1):
        below = torch.bmm(network.weights[layer - 1].to(delta.dtype).mT, delta)
        yield layer, delta
        # A ReLU's output is never negative, so its sign is its derivative.
        delta = below.mul_(layers[layer - 1].sign_())
    yield 0, delta


class SGD:
    def __init__(self, network: Network) -> None:
        self.network = network

    def step(self, batch: Batch, layers: list[Tensor], delta: Tensor, rates: Tensor) -> None:
        """Descend from the logits' gradient `delta`, at `rates` (members, 1, 1)."""
        network = self.network
        # With the rate folded into delta, each update is one product accumulated in place.
        for layer, scaled in _backward(network, layers, delta * rates):
            network.biases[layer].sub_(scaled.sum(2, keepdim=True))
            if layer:
                network.weights[layer - 1].baddbmm_(scaled, layers[layer - 1].mT, alpha=-1)
            else:
                batch.descend(network.table.flatten(1), scaled.flatten(0, 1))


class AdamW:
    """torch's default betas and epsilon. On sparse input only the touched rows move, as in `SparseAdam`."""

    BETAS = (0.9, 0.999)
    EPSILON = 1e-8

    def __init__(self, network: Network, input_scales: Tensor | float = 1.0) -> None:
        self.network, self.input_scales = network, input_scales
        network.table.mul_(input_scales)
        self.steps = 0
        self.moments = {
            tensor: (torch.zeros_like(tensor), torch.zeros_like(tensor))
            for tensor in (network.table, *network.weights, *network.biases)
        }

    def step(self, batch: Batch, layers: list[Tensor], delta: Tensor, rates: Tensor) -> None:
        network = self.network
        self.steps += 1
        for layer, output in _backward(network, layers, delta):
            self._move(network.biases[layer], output.sum(2, keepdim=True), rates)
            if layer:
                self._move(network.weights[layer - 1], torch.bmm(output, layers[layer - 1].mT), rates)
            else:
                rows, gradient = batch.table_gradient(output.flatten(0, 1))
                self._move(
                    network.table, gradient.view(-1, *network.table.shape[1:]), rates[:, 0] * self.input_scales, rows
                )

    def _move(self, tensor: Tensor, gradient: Tensor, rates: Tensor, rows: Tensor | slice = slice(None)) -> None:
        stored, gradient = self.moments[tensor], gradient.to(tensor.dtype)
        mean, square = stored if isinstance(rows, slice) else (moment.index_select(0, rows) for moment in stored)
        mean.lerp_(gradient, 1 - self.BETAS[0])
        square.lerp_(gradient.square_(), 1 - self.BETAS[1])
        mean_mass, square_mass = (1 - beta**self.steps for beta in self.BETAS)
        spread = torch.sqrt(square, out=gradient).add_(self.EPSILON * square_mass**0.5)
        direction, size = torch.div(mean, spread, out=spread), -(square_mass**0.5) / mean_mass
        if isinstance(rows, slice):
            tensor.addcmul_(direction, rates, value=size)
        else:
            tensor.index_add_(0, rows, direction.mul_(rates * size))
            stored[0].index_copy_(0, rows, mean)
            stored[1].index_copy_(0, rows, square)
