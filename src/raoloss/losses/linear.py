"""An output layer and its loss together, a few rows at a time, so that all the logits never exist at once."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.apply import apply_loss, reduce_rows
from raoloss.losses.autocast import without_autocast
from raoloss.losses.checks import check_options
from raoloss.losses.modules import Loss
from raoloss.losses.registry import formula_of
from raoloss.losses.tracing import may_be_checkpointed

RowLoss = Callable[[Tensor, Tensor], Tensor]

# With fewer logits in a chunk, a CPU or an accelerator spends its time on starting operations.
_LEAST_LOGITS_ON_CPU, _LEAST_LOGITS_ELSEWHERE = 1 << 20, 1 << 26
# Each chunk rounds the weights' gradient once. Over more chunks than this, bfloat16 would lose a digit.
_MOST_ROUNDINGS = 8


def linear_loss(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    loss: str | Loss = "fisher-rao",
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    chunk_size: int | None = None,
) -> Tensor:
    """`loss` of `F.linear(input, linear_weight, linear_bias)`, without ever holding all the logits.

    It is the counterpart of `F.linear_cross_entropy`. There are no second derivatives and no `torch.func` transforms,
    and `torch.compile` breaks its graph here. It adds up gradients in place, so torch refuses it under a selective
    checkpoint that saves every operation. With `reduction="none"` the backward pass computes the logits again.
    `weight`, `ignore_index`, `reduction` and `label_smoothing` are those of `Loss`.

    Args:
        input: Hidden states, `(*, D)`.
        linear_weight: The output layer's weights, `(C, D)`.
        target: Class indices, `(*)`.
        loss: A name or a module. It supplies only the formula, so weights or smoothing on it are refused.
        linear_bias: The output layer's bias, `(C,)`.
        chunk_size: How many rows' logits exist at a time. By default they take about half as much memory as
            `linear_weight`, or more where that is small.

    Returns:
        A scalar or, with `reduction="none"`, `(*)`.

    Examples:
        >>> linear_loss(torch.zeros(4, 7, 16), torch.ones(2, 16), torch.zeros(4, 7, dtype=torch.long))
        tensor(0.6169)
    """
    check_options(reduction, label_smoothing)
    _check_arguments(input, linear_weight, linear_bias, target, chunk_size)
    options: dict[str, Any] = {"weight": weight, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    wide = torch.promote_types(input.dtype, torch.float32)
    row_loss = partial(apply_loss, formula_of(loss), reduction="none", dtype=wide, **options)
    labels = target.reshape(-1).long()
    layer = [input.reshape(len(labels), input.shape[-1]), linear_weight, linear_bias]
    with without_autocast(input) as autocast_dtype:
        if autocast_dtype:
            layer = [part if part is None or part.dtype == torch.float64 else part.to(autocast_dtype) for part in layer]
        sweep = partial(_sweep, row_loss, chunk_size or _chunk_size(linear_weight))
        if not torch.is_grad_enabled():
            layer = [part if part is None else part.detach() for part in layer]
        values = _Sweep.apply(sweep, reduction != "none", labels, *layer)
    if reduction == "none":
        values = values.reshape(target.shape)
    else:
        counted = labels != ignore_index
        shares = counted if weight is None else weight.to(wide)[labels * counted] * counted
        values = reduce_rows(values, reduction, shares)
    return values if autocast_dtype else values.to(input.dtype)


def _chunk_size(weights: Tensor) -> int:
    """Each chunk reads the weights and their gradient anew, which pays only if its rows are not far fewer than D."""
    n_classes, n_features = weights.shape
    least_logits = _LEAST_LOGITS_ON_CPU if weights.is_cpu else _LEAST_LOGITS_ELSEWHERE
    return 128 * max(1, n_features // 256, least_logits // (128 * max(n_classes, 1)))


def _sweep(
    row_loss: RowLoss,
    chunk_size: int,
    target: Tensor,
    layer: Sequence[Any],
    needed: Sequence[bool],
    row_scale: Tensor | None = None,
) -> tuple[Tensor, list[Tensor | None]]:
    """Each row's loss, and the gradient of their scaled sum for the needed ones of hidden states, weights and bias."""
    hidden, weights, bias = layer
    wide = torch.promote_types(hidden.dtype, torch.float32)  # sums of many half-precision numbers lose their digits
    rows = hidden.new_empty(len(hidden), dtype=wide)
    row_scale = torch.ones_like(rows) if row_scale is None else row_scale
    # The weights' gradient is the largest tensor here, so it stays narrow if it can. float16 could overflow.
    is_narrow = hidden.dtype == torch.bfloat16 and len(hidden) <= _MOST_ROUNDINGS * chunk_size
    dtypes = (hidden.dtype if is_narrow else wide,) * 2 + (wide,)
    parts = zip(layer, dtypes, needed, strict=True)
    gradients = [torch.zeros_like(part, dtype=dtype) if is_needed else None for part, dtype, is_needed in parts]
    d_hidden, d_weights, d_bias = gradients
    for start in range(0, len(hidden), chunk_size):
        chunk = slice(start, start + chunk_size)
        logits = F.linear(hidden[chunk], weights, bias).requires_grad_(any(needed))
        values, d_logits = _rows_and_gradient(row_loss, logits, target[chunk], row_scale[chunk])
        rows[chunk] = values
        if d_logits is None:
            continue
        if d_hidden is not None:
            d_hidden[chunk] = d_logits @ weights
        if d_weights is not None and hidden.dtype == d_weights.dtype:
            d_weights.addmm_(d_logits.T, hidden[chunk])
        elif d_weights is not None:
            d_weights += d_logits.T @ hidden[chunk]
        if d_bias is not None:
            d_bias += d_logits.sum(0, dtype=wide)
        del logits, values, d_logits  # before the next chunk's are made
    return rows, gradients


def _rows_and_gradient(
    row_loss: RowLoss, logits: Tensor, target: Tensor, scale: Tensor
) -> tuple[Tensor, Tensor | None]:
    if not logits.requires_grad:
        return row_loss(logits, target), None
    checkpointed = may_be_checkpointed()
    # These hooks keep what autograd saves. A checkpoint's would drop it, and run again for each chunk.
    keeping = torch.autograd.graph.saved_tensors_hooks(Tensor.detach, Tensor.detach) if checkpointed else nullcontext()
    with torch.enable_grad(), keeping:
        values = row_loss(logits, target)
        # A selective checkpoint may have kept the fused path's buffer, which `create_graph` leaves as it is.
        gradient = torch.autograd.grad(values, logits, scale, create_graph=checkpointed)[0]
    return values.detach(), gradient.detach()


class _Sweep(torch.autograd.Function):
    """The gradient of a sum is known up to a factor, so it is found with the loss and the logits are made once.

    Otherwise each row may get its own factor, and the backward pass makes the logits again.
    """

    @staticmethod
    def forward(ctx: Any, sweep: Callable, is_summed: bool, target: Tensor, *layer: Tensor | None) -> Tensor:
        ctx.sweep, ctx.is_summed = sweep, is_summed
        rows, gradients = sweep(target, layer, ctx.needs_input_grad[3:] if is_summed else (False,) * 3)
        ctx.save_for_backward(target, *(gradients if is_summed else layer))
        return rows.sum() if is_summed else rows

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        target, *saved = ctx.saved_tensors
        if ctx.is_summed:
            return None, None, None, *(gradient if gradient is None else gradient * factor for gradient in saved)
        return None, None, None, *ctx.sweep(target, saved, ctx.needs_input_grad[3:], factor)[1]


def _check_arguments(
    input: Tensor, weights: Tensor, bias: Tensor | None, target: Tensor, chunk_size: int | None
) -> None:
    if weights.dim() != 2 or input.shape[-1:] != weights.shape[1:]:
        raise InputError(
            f"input must be (*, D) and linear_weight (C, D), got {tuple(input.shape)} and {tuple(weights.shape)}"
        )
    if bias is not None and bias.shape != weights.shape[:1]:
        raise InputError(f"linear_bias must have shape ({len(weights)},), got {tuple(bias.shape)}")
    if target.is_floating_point() or target.shape != input.shape[:-1]:
        raise InputError(
            f"target must be class indices of shape {tuple(input.shape[:-1])}, "
            f"got {target.dtype} of shape {tuple(target.shape)}"
        )
    if chunk_size is not None and chunk_size < 1:
        raise InputError(f"chunk_size must be at least 1, got {chunk_size}")
