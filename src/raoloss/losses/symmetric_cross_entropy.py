"""Symmetric cross entropy (Wang et al., ICCV 2019): cross entropy plus its reverse."""

import math
from dataclasses import dataclass

import torch  # noqa: F401  (for the example)
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.apply import apply_loss
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import Profile
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy

PAPER_LOG_ZERO = -4.0


def check_mixture(alpha: float, beta: float) -> None:
    check_constants(alpha=alpha, beta=beta)
    if not (0 < alpha < math.inf and 0 < beta < math.inf):
        raise InputError(f"alpha and beta must be above 0, got {alpha} and {beta}")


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

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        # The first floor only spares torch's logarithm its slow path for zeros.
        log_t = target.clamp_min(math.exp(self.log_zero)).log().clamp_min(self.log_zero)
        return -(logits.softmax(1) * log_t).sum(1)


@dataclass(frozen=True)
class SymmetricCrossEntropy(Profile):
    reverse: ReverseCrossEntropy
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_mixture(self.alpha, self.beta)

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        plain, reverse = CrossEntropy().terms(log_p), self.reverse.terms(log_p)
        return self._mix(plain[0], reverse[0]), self._mix(plain[1], reverse[1])

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return self._mix(CrossEntropy().soft(logits, target), self.reverse.soft(logits, target))

    def _mix(self, plain: Tensor, reverse: Tensor) -> Tensor:
        return self.alpha * plain + self.beta * reverse


def _kernel(alpha: float, beta: float, log_zero: float) -> SymmetricCrossEntropy:
    return SymmetricCrossEntropy(ReverseCrossEntropy(log_zero), alpha, beta)


def symmetric_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    alpha: float = 0.1,
    beta: float = 1.0,
    log_zero: float = PAPER_LOG_ZERO,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−α log p_y + β|A|(1 − p_y), or −α Σ t log p − β Σ p max(log t, A).

    A is `log_zero`: −4 in the paper, and log 10⁻⁴ = −9.21 in the authors' code.

    >>> symmetric_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(2.0693)
    """
    return apply_loss(_kernel(alpha, beta, log_zero), input, target, weight, ignore_index, reduction, label_smoothing)


class SymmetricCrossEntropyLoss(Loss):
    """α·CE + β·RCE. See `raoloss.functional.symmetric_cross_entropy_loss`."""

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
        self._configure(_kernel, alpha=alpha, beta=beta, log_zero=log_zero)
