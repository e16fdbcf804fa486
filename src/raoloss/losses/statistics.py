"""The few numbers through which a loss of class indices sees a row of logits, and their computation in plain torch.

Such a loss is a formula on vectors of these statistics. `triton_kernels.py` finds the same ones on a GPU.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from raoloss.losses.fused import Slope, is_small, level_scale
from raoloss.losses.targets import mask_level, seen_at_least

# Over fewer classes than this, torch finds a row's maximum more slowly than its whole log-softmax.
_MANY_CLASSES = 64


class Needs(NamedTuple):
    """What a formula reads of the classes other than the label."""

    power: float | None = None
    """It reads their sum of p to this power, or of log p if that is 0."""
    counts: bool = False
    """It reads their number, which a sum of logarithms needs too."""


class Statistics(NamedTuple):
    """One number of each kind for each row. The other classes are those that are neither the label nor masked."""

    log_p: Tensor
    """log p of the label."""
    p: Tensor
    miss: Tensor
    """1 − p, with its digits near 0."""
    others: Tensor
    """The sum that `Needs` asks for. Like `n_others`, it has no meaning unless it was asked for."""
    n_others: Tensor | int

    def shares(self, smoothing: float) -> tuple[Tensor | float, Tensor | float]:
        """The smoothed target's probability of the label, and of each other class."""
        if not smoothing:
            return 1.0, 0.0
        even = smoothing / (self.n_others + 1)
        return even + (1 - smoothing), even


class Terms(NamedTuple):
    """Each row's loss h, and each class's weight w = −∂h/∂(log p). The logits' gradient is p·Σw − w."""

    value: Tensor
    own: Tensor | float
    """The label's weight."""
    other: Tensor | float = 0.0
    """Any other class's weight is this times its p to the power in `Needs`."""


Formula = Callable[[Statistics, float], Terms]


def slope_by_statistics(formula: Formula, needs: Needs, smoothing: float, logits: Tensor, target: Tensor) -> Slope:
    """The loss and its gradient. Vectors keep a class axis of length 1 here, so that they broadcast."""
    index, power = target.unsqueeze(1), needs.power
    is_wide = logits.shape[1] >= _MANY_CLASSES and not is_small(logits)
    shifted = logits - logits.amax(1, keepdim=True) if is_wide else logits.log_softmax(1)
    log_p = others = shifted.gather(1, index)
    n_others: Tensor | int = logits.shape[1] - 1
    present = None
    if needs.counts and not seen_at_least(logits, mask_level(logits)):
        present = (logits >= mask_level(logits)).scatter_(1, index, False)
        n_others = present.sum(1, keepdim=True, dtype=logits.dtype)
    if power == 0:
        others = shifted.sum(1, True).sub_(log_p) if present is None else shifted.where(present, 0.0).sum(1, True)
    odds, powers = _exponentials(shifted, power)
    if power:
        others = powers.scatter_(1, index, 0.0).sum(1, keepdim=True)
    if is_wide:  # the softmax's divisor is applied to vectors, which saves a second exponential of each logit
        total = odds.sum(1, keepdim=True)
        log_total = total.log()
        log_p = log_p - log_total
        if power is not None:
            others = others / total**power if power else others - n_others * log_total
    excess, p = log_p.expm1(), log_p.exp()

    value, own, other = formula(Statistics(log_p, p, -excess, others, n_others), smoothing)
    value, own = value.squeeze(1), as_vector(own, p)
    if power is None:  # the label's weight is a factor of the whole gradient
        odds.scatter_(1, index, excess * total if is_wide else excess)
        return Slope(value, odds, (own / total if is_wide else own).squeeze(1))
    other = as_vector(other, p)
    rest = other * (others if power else n_others)
    odds.mul_((own + rest) / total if is_wide else own + rest)
    if power:
        odds.addcmul_(powers, other / total**power if is_wide else other, value=-1)
    else:
        odds.sub_(other if present is None else other * present)
    return Slope(value, odds.scatter_(1, index, excess.mul_(own).addcmul_(p, rest)), level_scale(value))


def _exponentials(shifted: Tensor, power: float | None) -> tuple[Tensor, Tensor]:
    """exp(shifted) and, if there is a power, exp(power · shifted). One of them overwrites `shifted`."""
    if power == 0.5:
        powers = exp_in_place(shifted, power)
        return powers * powers, powers
    if power == 2:
        odds = exp_in_place(shifted)
        return odds, odds * odds
    powers = exp(shifted, power) if power else shifted
    return exp_in_place(shifted), powers


def as_vector(values: Tensor | float, like: Tensor) -> Tensor:
    return values if isinstance(values, Tensor) else torch.full_like(like, values)


def exp(values: Tensor, power: float = 1.0) -> Tensor:
    """`exp_in_place`, in a new tensor."""
    return (values * (power / math.log(2))).exp2()


def exp_in_place(values: Tensor, power: float = 1.0) -> Tensor:
    """exp(power · values), through exp2, which on some processors is several times as fast as torch's exp."""
    return values.mul_(power / math.log(2)).exp2_()
