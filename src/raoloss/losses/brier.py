"""The Brier score, which the Fisher–Rao paper calls mean squared error."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.fused import Slope, level_scale
from raoloss.losses.kernel import FusedKernel, sum_of_squares


@dataclass(frozen=True)
class Brier(FusedKernel):
    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return _less_one_hot(logits.softmax(1), target).square().sum(1)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return (logits.softmax(1) - target).square().sum(1)

    def hard_slope(self, logits: Tensor, target: Tensor) -> Slope:
        p = logits.softmax(1)
        error = _less_one_hot(p, target)
        value = sum_of_squares(error)
        pull = error.mul_(p)
        return Slope(value, pull.addcmul_(p, pull.sum(1, keepdim=True), value=-1), level_scale(value, 2.0))


def _less_one_hot(p: Tensor, target: Tensor) -> Tensor:
    index = target.unsqueeze(1)
    return p.scatter_add(1, index, torch.full_like(index, -1, dtype=p.dtype))
