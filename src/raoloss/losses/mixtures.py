"""Losses that add a passive loss, which resists wrong labels, to an active one, which learns quickly."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import SoftKernel, SoftProfile
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy
from raoloss.losses.statistics import Needs, Statistics, Terms
from raoloss.losses.targets import mask_level, one_if_zero, seen_at_least


@dataclass(frozen=True)
class Mixture(SoftKernel):
    """α·`active` + β·`passive`. Only the first may read a sum over the other classes."""

    active: SoftKernel
    passive: SoftProfile
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_constants(alpha=self.alpha, beta=self.beta)
        if not (0 < self.alpha < math.inf and 0 < self.beta < math.inf):
            raise InputError(f"alpha and beta must be above 0, got {self.alpha} and {self.beta}")

    def needs(self, smoothing: float) -> Needs | None:
        return self.passive.needs(smoothing) and self.active.needs(smoothing)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        active, passive = self.active.formula(row, smoothing), self.passive.formula(row, smoothing)
        value, own = self._mix(active.value, passive.value), self._mix(active.own, passive.own)
        return Terms(value, own, self.alpha * active.other)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        value, weight = map(self._mix, *(part.soft_terms(log_p, p, target) for part in (self.active, self.passive)))
        return value, weight

    def _mix(self, active: Tensor | float, passive: Tensor | float) -> Tensor:
        return torch.add(self.alpha * active, passive, alpha=self.beta)


class ProfileMixture(Mixture, SoftProfile):
    """A mixture of two profiles is a profile."""

    active: SoftProfile

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        value, weight = map(self._mix, self.active.terms(log_p), self.passive.terms(log_p))
        return value, weight


@dataclass(frozen=True)
class NormalizedCrossEntropy(SoftKernel):
    """log p_y / Σ log p. A masked class is left out of the sum, and as a label it costs 1."""

    def needs(self, smoothing: float) -> Needs:
        return Needs(power=0.0, counts=True)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        own, even = row.shares(smoothing)
        log_p = row.log_p.clamp_min(mask_level(row.log_p))
        total = (log_p + row.others).clamp_max(-1)  # it is lower anyway, unless there is only one class
        value = (log_p * own + row.others * even if smoothing else log_p) / total
        return Terms(value, (value - own) / total, (value - even if smoothing else value) / total)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        masked = None if seen_at_least(log_p, mask_level(log_p)) else log_p < mask_level(log_p)
        log_p = log_p if masked is None else torch.where(masked, 0.0, log_p)
        total = one_if_zero(log_p.sum(1, keepdim=True))
        value = (target * log_p).sum(1, keepdim=True) / total
        weight = (value - target) * total.reciprocal()
        if masked is None:
            return value.squeeze(1), weight
        return value.squeeze(1) + (target * masked).sum(1), torch.where(masked, 0.0, weight)


@dataclass(frozen=True)
class ReverseCrossEntropy(SoftProfile):
    """−Σ p log t, with log t kept from falling below `log_zero`. Against a class index this is a multiple of MAE."""

    log_zero: float

    def __post_init__(self) -> None:
        check_constants(log_zero=self.log_zero)
        if not -math.inf < self.log_zero < 0:
            raise InputError(f"log_zero must be a finite number below 0, got {self.log_zero}")

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        value, weight = MAE().terms(log_p)
        return -self.log_zero * value, -self.log_zero * weight

    def needs(self, smoothing: float) -> Needs:
        return Needs(counts=smoothing > 0)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        if not smoothing:
            return Terms(-self.log_zero * row.miss, -self.log_zero * row.p)
        shares = (torch.as_tensor(share, dtype=row.p.dtype, device=row.p.device) for share in row.shares(smoothing))
        log_own, log_even = (share.log().clamp_min(self.log_zero) for share in shares)
        return Terms(-(row.p * log_own + row.miss * log_even), row.p * (log_own - log_even))

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        # The first floor spares torch's logarithm its slow path for zeros. It is 0 where `log_zero` is very low.
        weight = p * target.clamp_min(math.exp(self.log_zero)).log().clamp_min(self.log_zero)
        return -weight.sum(1), weight


@dataclass(frozen=True)
class AsymmetricGeneralizedCrossEntropy(SoftProfile):
    """((a + 1)^q − (a + p)^q) / q, and its mean over the classes of a probability target."""

    a: float
    q: float

    def __post_init__(self) -> None:
        check_constants(a=self.a, q=self.q)
        if not (0 < self.a < math.inf and 0 < self.q < math.inf):
            raise InputError(f"a and q must be above 0, got {self.a} and {self.q}")

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        miss, p = MAE().terms(log_p)
        return self._value(miss), self._weight(p)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        return Terms(self._value(row.miss), self._weight(row.p))

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        values = target * self._value(1 - p)
        # (a + p)^q follows from the value, which spares a second power.
        powers = torch.add(target * (self.a + 1) ** self.q, values, alpha=-self.q)
        return values.sum(1), powers * p / (p + self.a)

    def _value(self, miss: Tensor) -> Tensor:
        """It is written so that it keeps its digits near p = 1."""
        return (self.q * (miss / -(self.a + 1)).log1p()).expm1() * ((self.a + 1) ** self.q / -self.q)

    def _weight(self, p: Tensor) -> Tensor:
        return p * (p + self.a).pow(self.q - 1)


def symmetric_cross_entropy(alpha: float, beta: float, log_zero: float) -> Mixture:
    return ProfileMixture(CrossEntropy(), ReverseCrossEntropy(log_zero), alpha, beta)


def nce_rce(alpha: float, beta: float, log_zero: float) -> Mixture:
    return Mixture(NormalizedCrossEntropy(), ReverseCrossEntropy(log_zero), alpha, beta)


def nce_agce(alpha: float, beta: float, a: float, q: float) -> Mixture:
    return Mixture(NormalizedCrossEntropy(), AsymmetricGeneralizedCrossEntropy(a, q), alpha, beta)
