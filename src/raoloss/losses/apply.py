"""The one path from `F.cross_entropy`'s arguments to a kernel: shapes, dtypes, masks, weights and reduction."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from raoloss.losses import gpu
from raoloss.losses.autocast import is_autocasting, without_autocast
from raoloss.losses.checks import check_options, check_shapes, explain_target_range
from raoloss.losses.fused import Fused, Slope, by_autograd, is_small, row_losses, takes_blocks, widened
from raoloss.losses.kernel import FusedKernel, Kernel
from raoloss.losses.statistics import Needs, slope_by_statistics
from raoloss.losses.targets import as_indices, as_shares, one_if_zero, smoothed
from raoloss.losses.tracing import is_traced


def apply_loss(
    kernel: Kernel,
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """Evaluate `kernel` with the arguments, and the meanings, of `F.cross_entropy`. The result has `dtype`, if any."""
    smoothing, options = label_smoothing, (weight, ignore_index, reduction, label_smoothing)
    check_options(reduction, smoothing)
    check_shapes(input, target, weight, ignore_index)
    if input.dim() == 1:
        return apply_loss(kernel, input[None], target[None], *options, dtype).reshape(())
    if is_autocasting(input):
        with without_autocast(input):
            return apply_loss(kernel, input, target, *options, torch.promote_types(input.dtype, torch.float32))

    weight = None if weight is None else weight.to(torch.promote_types(input.dtype, torch.float32))
    dtype = dtype or input.dtype
    portable = partial(_portable, kernel, ignore_index, reduction, smoothing)
    if isinstance(kernel, FusedKernel) and gpu.takes(input) and (needs := _needs(kernel, target, weight, smoothing)):
        call = gpu.Call(kernel.formula, needs, ignore_index, reduction, smoothing, dtype, portable)
        with suppress(RuntimeError):  # `torch.func` refuses the Function, or Triton cannot build the kernel
            return gpu.IndexLoss.apply(input, target.long(), weight, call)
    loss = portable(input, target, weight)
    return loss if loss.dtype == dtype else loss.to(dtype)


def reduce_rows(rows: Tensor, reduction: str, shares: Tensor | None = None) -> Tensor:
    """Reduce per-row losses. The mean divides by the sum of `shares`, or by the row count, and is 0 if that is 0."""
    if reduction == "none":
        return rows
    if reduction == "sum":
        return rows.sum()
    if shares is None and not is_traced() and rows.numel():
        return rows.mean()
    return rows.sum() / one_if_zero(rows.new_full((), rows.numel()) if shares is None else shares.sum())


def _needs(kernel: FusedKernel, target: Tensor, weight: Tensor | None, smoothing: float) -> Needs | None:
    """The statistics of which this loss is a formula, if it is one."""
    if target.is_floating_point() or (weight is not None and (smoothing or weight.requires_grad)):
        return None
    return kernel.needs(smoothing)


def _portable(
    kernel: Kernel,
    ignore_index: int,
    reduction: str,
    smoothing: float,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
) -> Tensor:
    """The loss in plain torch, on any device."""
    if target.is_floating_point():
        return reduce_rows(_Rows(kernel, weight, smoothing).losses(logits, target.detach()), reduction)
    target, counted = as_indices(target, logits.shape[1], ignore_index)
    try:
        row_weight = None if weight is None else weight[target]
        targets = (target,) if counted is None else (target, counted)
        rows = _Rows(kernel, weight if smoothing else None, smoothing).losses(logits, *targets)
    except (IndexError, RuntimeError):
        # Looking at the targets beforehand would make the host wait for the device on every call.
        explain_target_range(target, logits.shape[1], ignore_index)
        raise
    if row_weight is None:
        return reduce_rows(rows, reduction, counted)
    shares = row_weight if counted is None else row_weight * counted
    return reduce_rows(rows if smoothing else rows * row_weight, reduction, shares)


@dataclass
class _Rows:
    """A kernel on a block of rows. Rows that are not `counted` get 0, whatever their logits hold.

    Whatever has the size of the logits, such as a smoothed target, is made here, and so for one block at a time.
    """

    kernel: Kernel
    weight: Tensor | None
    smoothing: float

    def losses(self, logits: Tensor, target: Tensor, *counted: Tensor) -> Tensor:
        if not isinstance(self.kernel, FusedKernel) or is_traced():  # a compiler fuses the plain form itself
            return self._plain(logits, target, *counted)
        needs = _needs(self.kernel, target, self.weight, self.smoothing)
        # With smoothing or a sum of powers, the formula has more operations than the loss's definition.
        if needs and not ((self.smoothing or needs.power) and is_small(logits)):
            slope = partial(slope_by_statistics, self.kernel.formula, needs, self.smoothing)
        elif self.kernel.soft_slope is not None and self.weight is None:
            slope = partial(self._smoothed_slope, self.kernel.soft_slope)
        elif takes_blocks(logits):
            slope = partial(by_autograd, self._unmasked)
        else:
            return self._plain(logits, target, *counted)
        return row_losses(self._plain, partial(_masked_slope, slope), logits, target, *counted)

    def _plain(self, logits: Tensor, target: Tensor, counted: Tensor | None = None) -> Tensor:
        logits, target, counted = _prepared(logits, target, counted)
        if counted is None:
            return self._unmasked(logits, target)
        if torch.is_grad_enabled() or is_traced():  # padding may hold NaN or only −inf, which would reach the gradient
            logits = torch.where(counted.unsqueeze(1), logits, 0.0)
        return torch.where(counted, self._unmasked(logits, target), 0.0)

    def _unmasked(self, logits: Tensor, target: Tensor) -> Tensor:
        if not self.smoothing and not target.is_floating_point():
            return self.kernel.hard(logits, target)
        target = smoothed(target, logits, self.smoothing)
        if self.weight is None:
            return self.kernel.soft(logits, target)
        return self.kernel.weighted_soft(logits, target, self.weight.reshape(-1, *[1] * (logits.dim() - 2)))

    def _smoothed_slope(self, slope: Fused, logits: Tensor, target: Tensor) -> Slope:
        return slope(logits, smoothed(target, logits, self.smoothing))


def _masked_slope(slope: Fused, logits: Tensor, target: Tensor, counted: Tensor | None = None) -> Slope:
    logits, target, counted = _prepared(logits, target, counted)
    value, direction, scale = found = slope(logits, target)
    if counted is None:
        return found
    # NaN in a row that counts still reaches the gradient, through its scale.
    return Slope(torch.where(counted, value, 0.0), direction.nan_to_num_(0.0), torch.where(counted, scale, 0.0))


def _prepared(logits: Tensor, target: Tensor, counted: Tensor | None) -> tuple[Tensor, Tensor, Tensor | None]:
    logits = widened(logits)
    return (logits, *as_shares(target.to(logits.dtype))) if target.is_floating_point() else (logits, target, counted)
