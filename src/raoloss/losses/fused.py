"""The fast path: the forward pass makes one buffer, and the backward pass turns it into the gradient."""

from typing import Any

import torch
from torch import Tensor


class FusedLoss(torch.autograd.Function):
    """`kernel.masked`, from `kernel.evaluate` and `kernel.slope`."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, counted: Tensor, kernel: Any) -> Tensor:
        value, *parts = kernel.evaluate(logits, target)
        ctx.kernel, ctx.spent = kernel, False
        ctx.save_for_backward(logits, target, counted, *parts)
        return torch.where(counted, value, 0.0)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        logits, target, counted, buffer, *by_row = ctx.saved_tensors
        if torch.is_grad_enabled():  # a higher derivative may follow
            # Differentiating up to the logits themselves would run their hooks here, and again after we return.
            view = logits.view_as(logits)
            rows = ctx.kernel.plain_masked(view, target, counted)
            return torch.autograd.grad(rows, view, grads, create_graph=True)[0], None, None, None
        # The buffer is handed on as the gradient, so another pass over a retained graph has to make a new one.
        buffer = ctx.kernel.evaluate(logits, target)[1] if ctx.spent else buffer.data
        ctx.spent = True
        direction, scale = ctx.kernel.slope(target, buffer, *by_row)
        # NaN in a row that counts still reaches the gradient, through its scale.
        direction.nan_to_num_(0.0)
        scale = torch.where(counted, scale * grads[0], 0.0).unsqueeze(1)
        try:
            return direction.mul_(scale), None, None, None
        except RuntimeError:  # `is_grads_batched` asks for many gradients at once, which don't fit the buffer
            return direction * scale, None, None, None
