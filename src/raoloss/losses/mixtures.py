"""Losses that add a passive loss, which resists wrong labels, to an active one, which learns quickly."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import FusedKernel, Profile
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy
from raoloss.losses.statistics import Needs, Statistics, Terms
from raoloss.losses.targets import mask_level, one_if_zero, seen_at_least


@dataclass(frozen=True)
class Mixture(FusedKernel):
    """α·`active` + β·`passive`. Only the first may read a sum over the other classes."""

    active: FusedKernel
    passive: Profile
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

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return self._mix(self.active.soft(logits, target), self.passive.soft(logits, target))

    def _mix(self, active: Tensor | float, passive: Tensor | float) -> Tensor:
        return torch.add(self.alpha * active, passive, alpha=self.beta)


class ProfileMixture(Mixture, Profile):
    """A mixture of two profiles is a profile."""

    active: Profile

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        value, weight = map(self._mix, self.active.terms(log_p), self.passive.terms(log_p))
        return value, weight


@dataclass(frozen=True)
class NormalizedCrossEntropy(FusedKernel):
    """log p_y / Σ log p. A masked class is left out of the sum, and as a label it costs 1."""

    def needs(self, smoothing: float) -> Needs:
        return Needs(power=0.0, counts=True)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        own, even = row.shares(smoothing)
        log_p = row.log_p.clamp_min(mask_level(row.log_p))
        total = (log_p + row.others).clamp_max(-1)  # it is lower anyway, unless there is only one class
        value = (log_p * own + row.others * even if smoothing else log_p) / total
        return Terms(value, (value - own) / total, (value - even if smoothing else value) / total)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p, on_masked = logits.log_softmax(1), target.new_zeros(())
        if not seen_at_least(log_p, mask_level(log_p)):
            masked = log_p < mask_level(log_p)
            log_p, on_masked = torch.where(masked, 0.0, log_p), (target * masked).sum(1)
        return (target * log_p).sum(1) / one_if_zero(log_p.sum(1)) + on_masked


@dataclass(frozen=True)
class ReverseCrossEntropy(Profile):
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

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        # The first floor spares torch's logarithm its slow path for zeros. It is 0 where `log_zero` is very low.
        log_target = target.clamp_min(math.exp(self.log_zero)).log().clamp_min(self.log_zero)
        return -(logits.softmax(1) * log_target).sum(1)


@dataclass(frozen=True)
class AsymmetricGeneralizedCrossEntropy(Profile):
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

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return (target * self._value(1 - logits.softmax(1))).sum(1)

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
