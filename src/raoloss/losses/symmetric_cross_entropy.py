"""Symmetric cross entropy (Wang et al., ICCV 2019): cross entropy plus its reverse."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import SoftProfile, floored_log
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy
from raoloss.losses.statistics import Needs, Statistics, Terms

PAPER_LOG_ZERO = -4.0


def check_mixture(alpha: float, beta: float) -> None:
    check_constants(alpha=alpha, beta=beta)
    if not (0 < alpha < math.inf and 0 < beta < math.inf):
        raise InputError(f"alpha and beta must be above 0, got {alpha} and {beta}")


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
        # The first floor is 0 where `log_zero` is very low.
        weight = p * floored_log(target, math.exp(self.log_zero)).clamp_min(self.log_zero)
        return -weight.sum(1), weight


@dataclass(frozen=True)
class SymmetricCrossEntropy(SoftProfile):
    reverse: ReverseCrossEntropy
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_mixture(self.alpha, self.beta)

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        return self._mix(CrossEntropy().terms(log_p), self.reverse.terms(log_p))

    def needs(self, smoothing: float) -> Needs:
        return CrossEntropy().needs(smoothing)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        plain, reverse = CrossEntropy().formula(row, smoothing), self.reverse.formula(row, smoothing)
        value = torch.add(self.alpha * plain.value, reverse.value, alpha=self.beta)
        return Terms(value, self.alpha * plain.own + self.beta * reverse.own, self.alpha * plain.other)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        return self._mix(CrossEntropy().soft_terms(log_p, p, target), self.reverse.soft_terms(log_p, p, target))

    def _mix(self, plain: tuple[Tensor, Tensor], reverse: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        value, weight = (torch.add(self.alpha * a, b, alpha=self.beta) for a, b in zip(plain, reverse, strict=True))
        return value, weight


def _kernel(alpha: float, beta: float, log_zero: float) -> SymmetricCrossEntropy:
    return SymmetricCrossEntropy(ReverseCrossEntropy(log_zero), alpha, beta)


class SymmetricCrossEntropyLoss(Loss):
    """Cross entropy plus reverse cross entropy (RCE), which is −Σ p log t with log 0 taken as A.

    It is −α log p_y + β|A|(1 − p_y), or −α Σ t log p − β Σ p max(log t, A). The second form is not least at p = t, so
    do not distil with it. The defaults are settings for CIFAR-10; with 100 classes, α = 6 and β = 0.1 are usual.
    The other arguments and the shapes are those of `Loss`.

    Args:
        alpha: α, above 0.
        beta: β, above 0.
        log_zero: A, below 0. The paper has −4. The authors' code clips t at 10⁻⁴, which is −9.21 and weighs RCE 2.3
            times as much; use that to match results made with their code.

    References:
        Wang et al., *Symmetric Cross Entropy for Robust Learning with Noisy Labels*, ICCV 2019.
    """

    _build = staticmethod(_kernel)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        log_zero: float = PAPER_LOG_ZERO,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(alpha=alpha, beta=beta, log_zero=log_zero)
