"""The one path from `F.cross_entropy`'s arguments to a kernel: shapes, dtypes, masks, weights and reduction."""

import torch
from torch import Tensor

from raoloss.losses.autocast import is_autocasting, without_autocast
from raoloss.losses.checks import check_options, check_shapes, explain_target_range
from raoloss.losses.kernel import Kernel, blank_rows
from raoloss.losses.targets import as_shares

_HALF = (torch.float16, torch.bfloat16)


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
            return apply_loss(kernel, input.float() if input.dtype in _HALF else input, target, *options)
    if input.dtype in _HALF:
        return apply_loss(kernel, input.float(), target, *options).to(input.dtype)

    weight = None if weight is None else weight.to(input.dtype)
    if target.is_floating_point():
        shares, not_padding = as_shares(target.detach().to(input.dtype))
        return reduce_rows(_soft_rows(kernel, input, shares, not_padding, weight, label_smoothing), reduction)

    target = target.long()
    counted = target != ignore_index
    target = target * counted
    try:
        rows = _index_rows(kernel, input, target, counted, weight, label_smoothing)
    except (IndexError, RuntimeError):
        # Looking at the targets beforehand would make the host wait for the device on every call.
        explain_target_range(target, input.shape[1], ignore_index)
        raise
    return reduce_rows(rows, reduction, counted if weight is None else weight[target] * counted)


def reduce_rows(rows: Tensor, reduction: str, shares: Tensor | None = None) -> Tensor:
    """Reduce per-row losses. The mean divides by the sum of `shares`, or by the row count, and is 0 if that is 0."""
    if reduction == "none":
        return rows
    if reduction == "sum":
        return rows.sum()
    if shares is None:
        return rows.sum() / torch.sym_max(rows.numel(), 1)
    total = shares.sum()
    return rows.sum() / (total + total.logical_not())


def _index_rows(
    kernel: Kernel, logits: Tensor, target: Tensor, counted: Tensor, weight: Tensor | None, smoothing: float
) -> Tensor:
    if smoothing == 0:
        rows = kernel.masked(logits, target, counted)
        return rows if weight is None else rows * weight[target]
    one_hot = torch.zeros_like(logits).scatter(1, target.unsqueeze(1), 1.0)
    return _soft_rows(kernel, logits, one_hot, counted, weight, smoothing)


def _soft_rows(
    kernel: Kernel, logits: Tensor, target: Tensor, counted: Tensor | None, weight: Tensor | None, smoothing: float
) -> Tensor:
    if counted is not None:
        rows = _soft_rows(kernel, blank_rows(logits, counted), target, None, weight, smoothing)
        return torch.where(counted, rows, 0.0)
    if smoothing > 0:
        present = (logits != -torch.inf).to(logits.dtype)  # a masked class is absent, and gets no share
        target = (1 - smoothing) * target + present * (smoothing / present.sum(1, keepdim=True))
    if weight is None:
        return kernel.soft(logits, target)
    return kernel.weighted_soft(logits, target, weight.reshape(-1, *[1] * (logits.dim() - 2)))
