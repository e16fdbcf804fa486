"""The fast path in plain torch: the forward pass leaves the gradient in one buffer, and the backward pass scales it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raoloss.losses.tracing import is_traced, may_be_checkpointed

HALF = (torch.float16, torch.bfloat16)
# Logits in a block on the CPU. Its temporaries stay in a processor's cache, and are reused rather than mapped anew.
BLOCK = 1 << 18
# With fewer logits than this, the number of operations matters more than their size.
SMALL = 1 << 16
# An accelerator pays for each operation that is launched, so its blocks are larger, and few.
_BLOCK_ELSEWHERE, _MOST_BLOCKS_ELSEWHERE = 1 << 22, 128


class Slope(NamedTuple):
    """Each row's loss `(N, *)`, and its gradient as a new buffer `(N, C, *)` times a scale `(N, *)`."""

    value: Tensor
    direction: Tensor
    scale: Tensor


Plain = Callable[..., Tensor]
Fused = Callable[..., Slope]


def row_losses(plain: Plain, fused: Fused, logits: Tensor, *targets: Tensor) -> Tensor:
    """`plain(logits, *targets)`, through `fused` where that can be. Both may be given any block of the rows."""
    # `torch.func` and forward-mode AD refuse this kind of Function, and take the plain form. The kind that they
    # accept costs more for each call than a small batch's whole loss.
    try:
        return _FusedLoss.apply(logits, (plain, fused, torch.is_grad_enabled()), *targets)
    except RuntimeError:
        return plain(logits, *targets)


def by_autograd(plain: Plain, logits: Tensor, target: Tensor) -> Slope:
    """The slope of a loss that has no written one."""
    with torch.enable_grad():
        leaf = logits.detach().requires_grad_()
        value = plain(leaf, target)
        gradient = torch.autograd.grad(value.sum(), leaf)[0]
    value = value.detach()
    return Slope(value, gradient, level_scale(value))


def gradient_of(loss: Callable[[Tensor], Tensor], logits: Tensor, grad: Tensor) -> Tensor:
    """A Function's backward pass through another form of its loss, of which a higher derivative may follow."""
    create_graph = torch.is_grad_enabled()
    with torch.enable_grad():
        # Differentiating up to the logits themselves would run their hooks here, and again after we return.
        view = logits.view_as(logits)
        return torch.autograd.grad(loss(view), view, grad, create_graph=create_graph)[0]


def level_scale(value: Tensor, scale: float = 1.0) -> Tensor:
    """The same scale for every row, but NaN where `value` is: the scale is what carries a NaN to the gradient."""
    return value.clamp(scale, scale)


def takes_blocks(logits: Tensor) -> bool:
    # The size comes last: asking would tie an export to it.
    return not is_traced() and _count_blocks(logits) > 1


def is_small(logits: Tensor) -> bool:
    return logits.numel() < SMALL


def widened(logits: Tensor) -> Tensor:
    return logits.float() if logits.dtype in HALF else logits


def _count_blocks(logits: Tensor) -> int:
    if logits.is_cpu:
        return round(logits.numel() / BLOCK)
    return min(round(logits.numel() / _BLOCK_ELSEWHERE), _MOST_BLOCKS_ELSEWHERE)


def _block_axis(logits: Tensor) -> int:
    """A few long sequences or large images are cut along their positions, whose axis is counted from the end."""
    return 0 if len(logits) >= _count_blocks(logits) else 2 - logits.dim()


def _blocks(logits: Tensor, *others: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """Blocks of about equal size, of the logits and of tensors with or without a class axis."""
    axis = _block_axis(logits)
    count = min(_count_blocks(logits), logits.shape[axis])
    return zip(*(part.tensor_split(count, axis) for part in (logits, *others)), strict=True)


def _values(plain: Plain, logits: Tensor, *targets: Tensor) -> Tensor:
    if _count_blocks(logits) <= 1:
        return plain(logits, *targets)
    return torch.cat([plain(*block) for block in _blocks(logits, *targets)], _block_axis(logits))


def _slope(fused: Fused, logits: Tensor, *targets: Tensor) -> Slope:
    if _count_blocks(logits) <= 1:
        return fused(logits, *targets)
    direction, values, scales = torch.empty_like(logits), [], []
    for block, out, *labels in _blocks(logits, direction, *targets):
        slope = fused(block, *labels)
        out.copy_(slope.direction)
        values.append(slope.value)
        scales.append(slope.scale)
        del slope  # so that the next block gets its memory, which is in the cache
    return Slope(torch.cat(values, _block_axis(logits)), direction, torch.cat(scales, _block_axis(logits)))


def _scaled(fused: Fused, logits: Tensor, grad: Tensor, *targets: Tensor) -> Slope:
    value, direction, scale = fused(logits, *targets)
    return Slope(value, direction.mul_((scale * grad).unsqueeze(1)), scale)


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, forms: tuple[Plain, Fused, bool], *targets: Tensor) -> Tensor:
        ctx.plain, ctx.fused, is_grad_enabled = forms
        ctx.slope = None
        ctx.save_for_backward(logits, *targets)
        # The gradient waits for the backward pass in two cases. A selective checkpoint keeps results for its second
        # run, so nothing may be overwritten. A float16 buffer would lose what a gradient scaler has yet to enlarge.
        waits = may_be_checkpointed() or (logits.dtype == torch.float16 and takes_blocks(logits))
        if waits or not (is_grad_enabled and logits.requires_grad):
            value = _values(ctx.plain, logits, *targets)
        else:
            value, *ctx.slope = _slope(ctx.fused, logits, *targets)
        return value.detach()  # autograd would refuse `losses *= mask` on a view

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        logits, *targets = ctx.saved_tensors
        # The buffer is handed on as the gradient, so another pass over a retained graph has to make a new one.
        slope, ctx.slope, no_gradients = ctx.slope, None, [None] * (1 + len(targets))
        if not torch.is_grad_enabled():
            with suppress(RuntimeError):  # `is_grads_batched` asks for many gradients, which don't fit the buffer
                if slope is None:
                    return _slope(partial(_scaled, ctx.fused), logits, grad, *targets).direction, *no_gradients
                direction, scale = slope
                return direction.mul_((scale * grad).unsqueeze(1).to(direction.dtype)), *no_gradients
        return gradient_of(lambda view: ctx.plain(view, *targets), logits, grad), *no_gradients
