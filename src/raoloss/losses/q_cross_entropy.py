"""The q-cross entropy family: MAE at q = 0, Hellinger at q = ½ and cross entropy at q = 1."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.fisher_rao import towards_target
from raoloss.losses.fused import Slope, level_scale
from raoloss.losses.kernel import SoftProfile
from raoloss.losses.statistics import Needs, Statistics, Terms, exp
from raoloss.losses.targets import seen_at_least

# Below this power, a sum of powers less 1 would lose too many digits.
_LEAST_POWER = 0.25


def _expm1(x: Tensor) -> Tensor:
    # torch differentiates expm1 as its result plus 1, which rounds to 0 far below zero.
    return torch.where(x > -1, torch.expm1(x), x.exp() - 1) if x.requires_grad else torch.expm1(x)


@dataclass(frozen=True)
class QCrossEntropy(SoftProfile):
    """(1 − p^(1−q)) / (1 − q), with q in the Fisher–Rao paper's convention: smaller is more robust."""

    q: float

    def __post_init__(self) -> None:
        check_constants(q=self.q)
        if not 0 <= self.q <= 1:
            raise InputError(f"q must be between 0 and 1, got {self.q}")

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        if self.q == 1:
            return -log_p, level_scale(log_p)
        power = 1 - self.q
        scaled = power * log_p
        return _expm1(scaled) / -power, scaled.exp()

    def needs(self, smoothing: float) -> Needs | None:
        if not smoothing:
            return Needs()
        return Needs(power=1 - self.q, counts=True) if _LEAST_POWER <= 1 - self.q < 1 else None

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        if not smoothing:
            return super().formula(row, smoothing)
        power, (own, even) = 1 - self.q, (share**self.q for share in row.shares(smoothing))
        from_label = exp(row.log_p, power) * own
        return Terms((1 - from_label - row.others * even).clamp_min(0) / power, from_label, even)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        if self.q == 0:
            raise InputError(
                "q must be above 0 for probability targets or label smoothing, got 0: the loss vanishes there. Use MAE."
            )
        log_ratio = log_p - (target + (1 - target.sign())).log()  # log 1 stands in for log 0
        if self.q == 1:
            return _cross_entropy(log_ratio, target), target
        power = 1 - self.q
        root = exp(log_ratio, power / 2)  # its square would overflow where t is tiny
        weight = target * root * root
        excess = weight - target if power >= _LEAST_POWER else target * _expm1(power * log_ratio)
        return excess.sum(1) / -power, weight


@dataclass(frozen=True)
class Hellinger(QCrossEntropy):
    q: float = field(default=0.5, init=False, repr=False)

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        sin_squared, cos, direction = towards_target(logits, target)
        value = 2 * sin_squared / (1 + cos)  # 2(1 − cos θ), with its digits near 0
        return Slope(value, direction, level_scale(value, -1.0))


@dataclass(frozen=True)
class MAE(QCrossEntropy):
    q: float = field(default=0.0, init=False, repr=False)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        shortfall = target - p
        return 0.5 * shortfall.abs().sum(1), 0.5 * p * shortfall.sign()


@dataclass(frozen=True)
class CrossEntropy(QCrossEntropy):
    """torch's cross entropy. With probability targets it exceeds q = 1, the KL divergence, by the target's entropy."""

    q: float = field(default=1.0, init=False, repr=False)

    def needs(self, smoothing: float) -> Needs:
        return Needs(power=0.0, counts=True) if smoothing else Needs()

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        if not smoothing:
            return super().formula(row, smoothing)
        own, even = row.shares(smoothing)
        return Terms(row.log_p * -own - row.others * even, own, even)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return _cross_entropy(log_p, target), target

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return _cross_entropy(logits.log_softmax(1), target)  # it needs no p

    def weighted_soft(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        return self.soft(logits, target * weight)


def generalized_cross_entropy(q: float) -> QCrossEntropy:
    """Zhang and Sabuncu count q from the other end."""
    if not 0 <= q <= 1:
        raise InputError(f"q must be between 0 and 1, got {q}")
    return MAE() if q == 1 else QCrossEntropy(1 - q)


def _cross_entropy(log_p: Tensor, target: Tensor) -> Tensor:
    if not seen_at_least(log_p, torch.finfo(log_p.dtype).min):
        log_p = torch.where(target == 0, 0.0, log_p)  # 0 · log 0 is 0
    return -(target * log_p).sum(1)
