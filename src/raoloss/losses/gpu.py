"""A loss of class indices on a GPU: one operator finds the rows' statistics, and another writes the gradient.

Between them the loss is a formula on vectors. Both are operators of torch's so that fake tensors and selective
checkpoints see them. On the meta device they give shapes alone, which shows what a GPU would launch and allocate.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raoloss.losses.fused import gradient_of
from raoloss.losses.statistics import Formula, Needs, Statistics, as_vector
from raoloss.losses.targets import one_if_zero
from raoloss.losses.tracing import is_traced

# A device leaves this set when a kernel cannot be built for it. Under Triton's interpreter, "cpu" may join.
DEVICES = {"cuda", "meta"}
# The rows of the first operator's result: the `Statistics`, the row's weight, and two for the softmax's divisor.
_N_RESULTS = len(Statistics._fields) + 3


class Call(NamedTuple):
    """A loss and its options. `portable(logits, target, weight)` is the same loss in plain torch."""

    formula: Formula
    needs: Needs
    ignore_index: int
    reduction: str
    smoothing: float
    dtype: torch.dtype
    portable: Callable[..., Tensor]


def takes(logits: Tensor) -> bool:
    # A compiler gets the plain form, which it can fuse with its neighbours and export anywhere.
    return logits.device.type in DEVICES and not is_traced() and logits.numel() > 0 and logits.shape[1] <= 2**30


class IndexLoss(torch.autograd.Function):
    """It reduces the rows too: autograd would launch several operations to undo a mean."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor, weight: Tensor | None, call: Call) -> Tensor:
        results = torch.ops.raoloss.row_statistics(logits, target, weight, call.ignore_index, *call.needs)
        *statistics, share, _, _ = results.unbind()
        value, own, other = call.formula(Statistics(*statistics), call.smoothing)
        loss, divisor = value * share, None
        if call.reduction != "none":
            loss = loss.sum()
        if call.reduction == "mean":
            divisor = share.sum().clamp_min(1) if weight is None else one_if_zero(share.sum())
            loss = loss / divisor
        ctx.call, other_weight = call, None if call.needs.power is None else as_vector(other, share)
        ctx.save_for_backward(logits, target, weight, results, divisor, as_vector(own, share), other_weight)
        return loss.to(call.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        call, (logits, target, weight, *saved) = ctx.call, ctx.saved_tensors
        if not torch.is_grad_enabled() and takes(logits):
            with suppress(RuntimeError):
                options = (call.ignore_index, call.needs.power)
                return torch.ops.raoloss.row_gradient(logits, target, grad, *saved, *options), None, None, None
        gradient = gradient_of(lambda view: call.portable(view, target, weight).to(call.dtype), logits, grad)
        return gradient, None, None, None


def _new_results(logits: Tensor, target: Tensor, *_: Any) -> Tensor:
    return logits.new_empty((_N_RESULTS, *target.shape), dtype=torch.promote_types(logits.dtype, torch.float32))


def _new_gradient(logits: Tensor, *_: Any) -> Tensor:
    return torch.empty_like(logits)


def _define(name: str, parameters: str, allocate: Callable[..., Tensor]) -> None:
    """An operator that has `allocate` make its result, and the launcher of that name fill it."""

    def run(logits: Tensor, *arguments: Any) -> Tensor:
        out = allocate(logits, *arguments)
        try:
            from raoloss.losses import triton_kernels

            with torch.cuda.device_of(logits):  # Triton launches on the current device, wherever the tensors are
                return getattr(triton_kernels, name)(out, logits, *arguments)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # Triton, its compiler or a C compiler is missing, or does not know this GPU
            DEVICES.discard(logits.device.type)
            message = f"raoloss cannot run its Triton kernels, and uses plain torch, which is slower: {error!r}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
            raise RuntimeError(message) from error

    # `custom_op` would be shorter, but costs as much for each call as several operations do.
    torch.library.define(f"raoloss::{name}", f"(Tensor logits, Tensor target, {parameters}) -> Tensor")
    torch.library.impl(f"raoloss::{name}", ("cpu", "cuda"), run)
    torch.library.register_fake(f"raoloss::{name}", allocate)


_define("row_statistics", "Tensor? weight, int ignore_index, float? power, bool count", _new_results)
_define(
    "row_gradient",
    "Tensor grad, Tensor results, Tensor? divisor, Tensor own, Tensor? other, int ignore_index, float? power",
    _new_gradient,
)
