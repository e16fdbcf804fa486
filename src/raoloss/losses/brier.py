"""The Brier score, which the Fisher–Rao paper calls mean squared error."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.fused import softmax_jacobian_times
from raoloss.losses.kernel import Kernel


def _error(p: Tensor, target: Tensor) -> Tensor:
    """p − e_y, without a one-hot tensor."""
    index = target.unsqueeze(1)
    return p.scatter_add(1, index, torch.full_like(index, -1, dtype=p.dtype))


@dataclass(frozen=True)
class Brier(Kernel):
    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return _error(logits.softmax(1), target).square().sum(1)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return (logits.softmax(1) - target).square().sum(1)

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        p = logits.softmax(1)
        return softmax_jacobian_times(p, 2 * _error(p, target))
