"""The Brier score, which the Fisher–Rao paper calls mean squared error."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.kernel import FusedKernel
from raoloss.losses.tracing import may_be_checkpointed


@dataclass(frozen=True)
class Brier(FusedKernel):
    fewest_fused = 8192  # below this, the fused path's extra steps cost more than the buffers that it saves

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        index = target.unsqueeze(1)
        return logits.softmax(1).scatter_add(1, index, torch.full_like(index, -1, dtype=logits.dtype)).square().sum(1)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return (logits.softmax(1) - target).square().sum(1)

    def evaluate(self, logits: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        p, index = logits.softmax(1), target.unsqueeze(1)
        hit = p.gather(1, index)
        # Subtracting hit² from the whole sum would lose the digits of a confident row.
        p = p.scatter(1, index, 0.0) if may_be_checkpointed() else p.scatter_(1, index, 0.0)
        others = _sum_of_squares(p)
        return (others + (1 - hit).square()).squeeze(1), p, hit, others

    def slope(self, target: Tensor, buffer: Tensor, *by_row: Tensor) -> tuple[Tensor, Tensor]:
        p, (hit, others) = buffer, by_row
        miss = 1 - hit
        # Off the label the gradient is 2p(p + c). As 2c²(u + u²) with u = p/c, it needs no second buffer.
        c = hit * miss - others
        c = c + torch.full_like(c, torch.finfo(c.dtype).eps ** 2).copysign(c)
        direction = p.div_(c).addcmul_(p, p).scatter_(1, target.unsqueeze(1), hit * (c - miss) / c.square())
        return direction, 2 * c.square().squeeze(1)


def _sum_of_squares(values: Tensor) -> Tensor:
    if values.dim() > 2:  # torch's norm is slow along any axis but the last
        return values.square().sum(1, keepdim=True)
    return torch.linalg.vector_norm(values, dim=1, keepdim=True).square()
