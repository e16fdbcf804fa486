"""Probability targets as they come in practice: with rounding errors, as counts, and padded."""

from contextlib import suppress

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.tracing import is_traced

ROUNDING = 0.01
"""How far outside [0, 1] a probability may be: a rounding error of bfloat16."""


def as_shares(target: Tensor) -> tuple[Tensor, Tensor | None]:
    """`target` `(N, C, *)` with rows that sum to 1, and which rows count: not those of zeros, and all if None."""
    tolerance = 128 * torch.finfo(target.dtype).eps
    if seen_within(target, 0, 1) and seen_within(target.sum(1), 1 - tolerance, 1 + tolerance):
        return target, None
    least = target.amin(1)
    refuse_where(least < -ROUNDING, least, "target must hold probabilities or counts, which are not negative")
    target = target.clamp_min(0)
    total = target.sum(1, keepdim=True)
    return target / (total + total.logical_not()), total.squeeze(1) != 0


def seen_within(values: Tensor, low: float, high: float) -> bool:
    """Whether all values lie in this range, if that is free to find out: on the CPU, and outside any tracing."""
    if values.is_cpu and not is_traced():
        with suppress(RuntimeError):  # there are no values, or `vmap` hides them
            least, most = values.aminmax()
            return low <= least.item() and most.item() <= high
    return False


def refuse_where(wrong: Tensor, values: Tensor, expected: str) -> None:
    """Raise if any entry is `wrong`, with the first such value."""
    try:
        # Indexing fails where an entry is wrong, without the host having to wait for the device.
        values.new_zeros(1)[wrong.long()]
    except IndexError:
        raise InputError(f"{expected}, got {float(values[wrong][0]):g}") from None
