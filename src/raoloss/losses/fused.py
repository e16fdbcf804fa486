"""The fast path: the forward pass leaves the gradient in one buffer, and the backward pass only scales it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raoloss.losses.tracing import is_traced, may_be_checkpointed

HALF = (torch.float16, torch.bfloat16)
# Logits in a block. Its temporaries stay in a processor's cache, and are reused rather than mapped anew.
BLOCK = 1 << 18


class Slope(NamedTuple):
    """Each row's loss `(N, *)`, and its gradient as a new buffer `(N, C, *)` times a scale `(N, *)`."""

    value: Tensor
    direction: Tensor
    scale: Tensor


Plain = Callable[[Tensor, Tensor], Tensor]
Fused = Callable[[Tensor, Tensor], Slope]


def row_losses(plain: Plain, fused: Fused | None, logits: Tensor, target: Tensor, counted: Tensor | None) -> Tensor:
    """`plain`, through `fused` where that can be. Rows that are not `counted` get 0, whatever their logits hold."""
    # The compiler fuses the plain form itself.
    if fused is not None and not is_traced():
        # `torch.func` and forward-mode AD refuse this kind of Function, and take the plain form. The kind that
        # they accept costs more for each call than a small batch's whole loss.
        with suppress(RuntimeError):
            if logits.requires_grad and torch.is_grad_enabled():
                return _FusedLoss.apply(logits, (plain, fused), target, counted)
    return _masked(plain, logits, target, counted)


def by_autograd(plain: Plain, logits: Tensor, target: Tensor) -> Slope:
    """The slope of a loss that has no written one."""
    with torch.enable_grad():
        leaf = logits.detach().requires_grad_()
        value = plain(leaf, target)
        gradient = torch.autograd.grad(value.sum(), leaf)[0]
    value = value.detach()
    return Slope(value, gradient, level_scale(value))


def level_scale(value: Tensor, scale: float = 1.0) -> Tensor:
    """The same scale for every row, but NaN where `value` is: the scale is what carries a NaN to the gradient."""
    return value.clamp(scale, scale)


def takes_blocks(logits: Tensor) -> bool:
    # The size comes last: asking would tie an export to it.
    return logits.is_cpu and not is_traced() and logits.numel() > BLOCK


def widened(logits: Tensor) -> Tensor:
    return logits.float() if logits.dtype in HALF else logits


def _masked(plain: Plain, logits: Tensor, target: Tensor, counted: Tensor | None) -> Tensor:
    if counted is None:
        return plain(widened(logits), target)
    # Padding may hold NaN or only −inf, which would reach the gradient.
    logits = torch.where(counted.unsqueeze(1), logits, 0.0) if torch.is_grad_enabled() else logits
    return torch.where(counted, plain(widened(logits), target), 0.0)


def _in_blocks(fused: Fused, logits: Tensor, target: Tensor) -> Slope:
    if not takes_blocks(logits):
        return fused(widened(logits), target)
    rows = max(1, BLOCK // logits[0].numel())
    # float16 would lose small entries here, before a gradient scaler has enlarged them.
    direction = torch.empty_like(logits, dtype=torch.float32 if logits.dtype == torch.float16 else None)
    values, scales = [], []
    for block, labels, out in zip(logits.split(rows), target.split(rows), direction.split(rows), strict=True):
        slope = fused(widened(block), labels)
        out.copy_(slope.direction)
        values.append(slope.value)
        scales.append(slope.scale)
    return Slope(torch.cat(values), direction, torch.cat(scales))


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, forms: tuple[Plain, Fused], target: Tensor, counted: Tensor | None) -> Tensor:
        ctx.forms = plain, fused = forms
        # A selective checkpoint keeps results for its second run, so in one nothing may be overwritten.
        ctx.has_slope = not may_be_checkpointed()
        value, *slope = _in_blocks(fused, logits, target) if ctx.has_slope else [plain(widened(logits), target)]
        ctx.save_for_backward(logits, target, counted, *slope)
        return value if counted is None else torch.where(counted, value, 0.0)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        (plain, fused), (logits, target, counted, *slope) = ctx.forms, ctx.saved_tensors
        if torch.is_grad_enabled():  # a higher derivative may follow
            # Differentiating up to the logits themselves would run their hooks here, and again after we return.
            view = logits.view_as(logits)
            rows = _masked(plain, view, target, counted)
            return torch.autograd.grad(rows, view, grads, create_graph=True)[0], None, None, None
        direction, scale = slope if ctx.has_slope else _in_blocks(fused, logits, target)[1:]
        # The buffer is handed on as the gradient, so another pass over a retained graph has to make a new one.
        direction, scale, ctx.has_slope = direction.data, scale * grads[0], False
        if counted is not None:
            direction.nan_to_num_(0.0)  # NaN in a row that counts still reaches the gradient, through its scale
            scale = torch.where(counted, scale, 0.0)
        scale = scale.unsqueeze(1).to(direction.dtype)
        try:
            return direction.mul_(scale), None, None, None
        except RuntimeError:  # `is_grads_batched` asks for many gradients at once, which don't fit the buffer
            return direction * scale, None, None, None
