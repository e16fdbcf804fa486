"""Targets as they come in practice: ignored, with rounding errors, as counts, padded, and to be smoothed."""

from contextlib import suppress

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.tracing import is_traced

ROUNDING = 0.01
"""How far outside [0, 1] a probability may be: a rounding error of bfloat16."""


def as_indices(target: Tensor, n_classes: int, ignore_index: int) -> tuple[Tensor, Tensor | None]:
    """`target` as int64, with 0 in place of `ignore_index`, and which rows count: all if None."""
    target = target.long()
    if not is_traced() and not 0 <= ignore_index < n_classes and seen_within(target, 0, n_classes - 1):
        return target, None
    counted = target != ignore_index
    return target * counted, counted


def mask_level(logits: Tensor) -> float:
    """A class whose logit is below this is absent. Masks are written as −inf, or as the most negative number."""
    return torch.finfo(torch.float64 if logits.dtype == torch.float64 else torch.float32).min / 2


def smoothed(target: Tensor, logits: Tensor, smoothing: float) -> Tensor:
    """Indices or probabilities as probabilities, with the share `smoothing` spread evenly over the classes."""
    if target.is_floating_point() and smoothing == 0:
        return target
    if seen_at_least(logits, mask_level(logits)):
        even = torch.full_like(logits, smoothing / logits.shape[1])
    else:
        present = (logits >= mask_level(logits)).to(logits.dtype)
        if not target.is_floating_point():  # the label has its share even if it is masked
            present = present.scatter(1, target.unsqueeze(1), 1.0)
        even = present * (smoothing / present.sum(1, keepdim=True).clamp_min(1))
    if target.is_floating_point():
        return even.add(target, alpha=1 - smoothing)
    index = target.unsqueeze(1)
    return even.scatter_add(1, index, torch.full_like(index, 1 - smoothing, dtype=even.dtype))


def as_shares(target: Tensor) -> tuple[Tensor, Tensor | None]:
    """`target` `(N, C, *)` with rows that sum to 1, and which rows count: not those of zeros, and all if None."""
    tolerance = 128 * torch.finfo(target.dtype).eps
    if seen_at_least(target, 0) and seen_within(target.sum(1), 1 - tolerance, 1 + tolerance):
        return target, None
    least = target.amin(1)
    refuse_where(least < -ROUNDING, least, "target must hold probabilities or counts, which are not negative")
    target = target.clamp_min(0)
    total = target.sum(1, keepdim=True)
    return target / one_if_zero(total), total.squeeze(1) != 0


def one_if_zero(total: Tensor) -> Tensor:
    """A divisor that makes 0/0 give 0, without the host having to look at it."""
    return total + total.logical_not()


def seen_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values lie in this range, if that is free to find out: on the CPU, and outside any tracing."""
    if values.is_cpu and not is_traced():
        with suppress(RuntimeError):  # there are no values, or `vmap` hides them
            least, most = values.aminmax()
            return low <= least.item() and most.item() <= high
    return False


def seen_at_least(values: Tensor, low: float) -> bool:
    """`seen_within` for one bound, which is quicker."""
    if values.is_cpu and not is_traced():
        with suppress(RuntimeError):
            return low <= values.detach().amin().item()
    return False


def refuse_where(wrong: Tensor, values: Tensor, expected: str) -> None:
    """Raise if any entry is `wrong`, with the first such value."""
    try:
        # Indexing fails where an entry is wrong, without the host having to wait for the device.
        values.new_zeros(1)[wrong.long()]
    except IndexError:
        raise InputError(f"{expected}, got {float(values[wrong][0]):g}") from None
