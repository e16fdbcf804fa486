"""Normalised cross entropy plus reverse cross entropy: an active and a passive loss (Ma et al., ICML 2020)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.fused import Slope, by_autograd
from raoloss.losses.kernel import FusedKernel, SoftProfile, through_softmax
from raoloss.losses.modules import Loss
from raoloss.losses.statistics import Needs, Statistics, Terms, exp
from raoloss.losses.symmetric_cross_entropy import PAPER_LOG_ZERO, ReverseCrossEntropy, check_mixture
from raoloss.losses.targets import mask_level, one_if_zero, seen_within


def _normalised_cross_entropies(logits: Tensor) -> Tensor:
    """log p_k / Σ log p for every class k. A masked class is left out of the sum, and as a label it costs 1."""
    log_p = logits.log_softmax(1)
    masked = log_p < mask_level(log_p)
    surprise = torch.where(masked, 0.0, -log_p)
    return torch.where(masked, 1.0, surprise / one_if_zero(surprise.sum(1, keepdim=True)))


@dataclass(frozen=True)
class ActivePassive(FusedKernel):
    """α·NCE + β·`passive`."""

    passive: SoftProfile
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_mixture(self.alpha, self.beta)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        active = (target * _normalised_cross_entropies(logits)).sum(1)
        return self._mix(active, self.passive.soft(logits, target))

    def needs(self, smoothing: float) -> Needs | None:
        return self.passive.needs(smoothing) and Needs(power=0.0, counts=True)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        own, even = row.shares(smoothing)
        log_p = row.log_p.clamp_min(mask_level(row.log_p))
        total = (log_p + row.others).clamp_max(-1)  # it is lower anyway, unless there is only one class
        value = (log_p * own + row.others * even if smoothing else log_p) / total
        passive, scale = self.passive.formula(row, smoothing), total.reciprocal() * self.alpha
        own_weight = torch.add((value - own) * scale, passive.own, alpha=self.beta)
        return Terms(self._mix(value, passive.value), own_weight, (value - even if smoothing else value) * scale)

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        log_p = logits.log_softmax(1)
        total = log_p.sum(1, keepdim=True)
        if not seen_within(total, mask_level(total), -1):  # a class may be masked
            return by_autograd(self.soft, logits, target)
        p, active = exp(log_p), (target * log_p).sum(1, keepdim=True).div_(total)
        passive, passive_weight = self.passive.soft_terms(log_p, p, target)
        weight = (active - target).mul_(self.alpha / total).add_(passive_weight, alpha=self.beta)
        return through_softmax(p, self._mix(active.squeeze(1), passive), weight)

    def _mix(self, active: Tensor, passive: Tensor) -> Tensor:
        return torch.add(self.alpha * active, passive, alpha=self.beta)


def _kernel(alpha: float, beta: float, log_zero: float) -> ActivePassive:
    return ActivePassive(ReverseCrossEntropy(log_zero), alpha, beta)


class NCERCELoss(Loss):
    """Normalised cross entropy plus reverse cross entropy.

    It is α log p_y / Σ log p + β|A|(1 − p_y), or α Σ t log p / Σ log p − β Σ p max(log t, A). The second form is not
    least at p = t. The defaults are settings for CIFAR-10; with 100 classes, α = 10 and β = 0.1 are usual.
    The other arguments and the shapes are those of `Loss`.

    Args:
        alpha: α, above 0.
        beta: β, above 0.
        log_zero: A, as in `SymmetricCrossEntropyLoss`: −4 in the paper, and −9.21 in the authors' code.

    References:
        Ma et al., *Normalized Loss Functions for Deep Learning with Noisy Labels*, ICML 2020.
    """

    _build = staticmethod(_kernel)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        log_zero: float = PAPER_LOG_ZERO,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(alpha=alpha, beta=beta, log_zero=log_zero)
