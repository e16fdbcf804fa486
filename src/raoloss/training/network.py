"""ReLU networks of one shape, stacked along a leading axis of members."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from raoloss.training.batches import Batch, Inputs, take_batch

_ACTIVATIONS_PER_CHUNK = 2**20


@dataclass(frozen=True)
class Network:
    """Activations are (members, units, batch): with the batch last, a softmax over few classes is vectorised too.

    Every member reads the same input, so their first layers form one `table`, and one product serves them all.
    """

    table: Tensor  # (inputs, members, units)
    weights: list[Tensor]  # each later layer: (members, units, units below)
    biases: list[Tensor]  # every layer: (members, units, 1)

    @classmethod
    def initial(cls, widths: Sequence[int], seeds: Sequence[int], device: torch.device) -> "Network":
        """Each member as `nn.Linear` layers of these widths would start after `torch.manual_seed(seed)`."""
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        weights, biases = [], []
        for below, units in pairwise(widths):
            bound = below**-0.5
            weights.append(torch.empty(len(seeds), units, below))
            biases.append(torch.empty(len(seeds), units, 1))
            for member, generator in enumerate(generators):
                weights[-1][member].uniform_(-bound, bound, generator=generator)
                biases[-1][member].uniform_(-bound, bound, generator=generator)
        table = weights[0].permute(2, 0, 1).contiguous()
        return cls(table.to(device), [w.to(device) for w in weights[1:]], [b.to(device) for b in biases])

    def parameters(self) -> list[Tensor]:
        """Views of every parameter with the members first."""
        return [self.table.permute(1, 2, 0), *self.weights, *self.biases]

    def select(self, members: Sequence[int]) -> "Network":
        """A copy that holds only these members."""
        index = torch.as_tensor(members, device=self.table.device)
        weights, biases = [weight[index] for weight in self.weights], [bias[index] for bias in self.biases]
        return Network(self.table.index_select(1, index), weights, biases)

    def activations(self, batch: Batch) -> list[Tensor]:
        """Each hidden layer's output, then the logits. They have a dense batch's precision."""
        _, members, units = self.table.shape
        first = batch.project(self.table.flatten(1)).view(members, units, -1)
        layers = [first.add_(self.biases[0].to(first.dtype))]
        for weight, bias in zip(self.weights, self.biases[1:], strict=True):
            layers.append(torch.bmm(weight.to(first.dtype), layers[-1].relu_()).add_(bias.to(first.dtype)))
        return layers

    def chunked_logits(self, inputs: Inputs) -> Iterator[Tensor]:
        """Logits (members, classes, rows) for successive runs of rows, in bounded memory."""
        widest = max(bias.numel() for bias in self.biases)
        step = max(64, _ACTIVATIONS_PER_CHUNK // widest)
        for start in range(0, inputs.shape[0], step):
            yield self.activations(take_batch(inputs, slice(start, start + step), self.table))[-1]

    def logits(self, inputs: Inputs) -> Tensor:
        """(members, rows, classes)."""
        return torch.cat([chunk.mT for chunk in self.chunked_logits(inputs)], dim=1)
