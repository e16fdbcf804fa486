"""The one path from `F.cross_entropy`'s arguments to a kernel: shapes, dtypes, masks, weights and reduction."""

from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from raoloss.losses.autocast import is_autocasting, without_autocast
from raoloss.losses.checks import check_options, check_shapes, explain_target_range
from raoloss.losses.fused import HALF, Fused, Slope, by_autograd, row_losses, takes_blocks
from raoloss.losses.kernel import FusedKernel, Kernel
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
) -> Tensor:
    """Evaluate `kernel` with the arguments, and the meanings, of `F.cross_entropy`."""
    options = (weight, ignore_index, reduction, label_smoothing)
    check_options(reduction, label_smoothing)
    check_shapes(input, target, weight, ignore_index)
    if input.dim() == 1:
        return apply_loss(kernel, input[None], target[None], *options).reshape(())
    if is_autocasting(input):
        with without_autocast(input):
            return _in_full_precision(kernel, input, target, *options)
    loss = _in_full_precision(kernel, input, target, *options)
    return loss.to(input.dtype) if input.dtype in HALF else loss


def _in_full_precision(
    kernel: Kernel,
    logits: Tensor,
    target: Tensor,
    weight: Tensor | None,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    dtype = torch.float32 if logits.dtype in HALF else logits.dtype
    weight = None if weight is None else weight.to(dtype)
    if target.is_floating_point():
        shares, not_padding = as_shares(target.detach().to(dtype))
        return reduce_rows(_SoftLoss(kernel, weight, smoothing).rows(logits, shares, not_padding), reduction)

    target, counted = as_indices(target, logits.shape[1], ignore_index)
    try:
        row_weight = None if weight is None else weight[target]
        if smoothing > 0:
            rows = _SoftLoss(kernel, weight, smoothing).rows(logits, target, counted)
        else:
            slope = kernel.hard_slope if isinstance(kernel, FusedKernel) else None
            rows = row_losses(kernel.hard, slope, logits, target, counted)
            rows = rows if row_weight is None else rows * row_weight
    except (IndexError, RuntimeError):
        # Looking at the targets beforehand would make the host wait for the device on every call.
        explain_target_range(target, logits.shape[1], ignore_index)
        raise
    if row_weight is None:
        return reduce_rows(rows, reduction, counted)
    return reduce_rows(rows, reduction, row_weight if counted is None else row_weight * counted)


def reduce_rows(rows: Tensor, reduction: str, shares: Tensor | None = None) -> Tensor:
    """Reduce per-row losses. The mean divides by the sum of `shares`, or by the row count, and is 0 if that is 0."""
    if reduction == "none":
        return rows
    if reduction == "sum":
        return rows.sum()
    if shares is None:
        return rows.mean() if not is_traced() and rows.numel() else rows.sum() / torch.sym_max(rows.numel(), 1)
    return rows.sum() / one_if_zero(shares.sum())


@dataclass(slots=True)
class _SoftLoss:
    """A kernel against probabilities or smoothed indices. The smoothed targets are made block by block."""

    kernel: Kernel
    weight: Tensor | None
    smoothing: float

    def rows(self, logits: Tensor, target: Tensor, counted: Tensor | None) -> Tensor:
        return row_losses(self._plain, self._fused_form(logits), logits, target, counted)

    def _fused_form(self, logits: Tensor) -> Fused | None:
        if not isinstance(self.kernel, FusedKernel):
            return None
        if self.kernel.soft_slope is not None and self.weight is None:
            return partial(self._written, self.kernel.soft_slope)
        return partial(by_autograd, self._plain) if takes_blocks(logits) else None

    def _written(self, slope: Fused, logits: Tensor, target: Tensor) -> Slope:
        return slope(logits, smoothed(target, logits, self.smoothing))

    def _plain(self, logits: Tensor, target: Tensor) -> Tensor:
        target = smoothed(target, logits, self.smoothing)
        if self.weight is None:
            return self.kernel.soft(logits, target)
        return self.kernel.weighted_soft(logits, target, self.weight.reshape(-1, *[1] * (logits.dim() - 2)))
