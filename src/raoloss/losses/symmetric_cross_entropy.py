"""Symmetric cross entropy (Wang et al., ICCV 2019): cross entropy plus its reverse."""

import math
from dataclasses import dataclass

import torch  # noqa: F401  (for the example)
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.apply import apply_loss
from raoloss.losses.kernel import Profile
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy

_LOG_ZERO = -4.0


def check_mixture(alpha: float, beta: float) -> None:
    if not (0 < alpha < math.inf and 0 < beta < math.inf):
        raise InputError(f"alpha and beta must be above 0, got {alpha} and {beta}")


@dataclass(frozen=True)
class ReverseCrossEntropy(Profile):
    """−Σ p log t, with log t kept from falling below −4. Against a class index this is 4 × MAE."""

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        value, weight = MAE().terms(log_p)
        return -_LOG_ZERO * value, -_LOG_ZERO * weight

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return -(logits.softmax(1) * target.log().clamp_min(_LOG_ZERO)).sum(1)


@dataclass(frozen=True)
class SymmetricCrossEntropy(Profile):
    alpha: float
    beta: float

    def __post_init__(self) -> None:
        check_mixture(self.alpha, self.beta)

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        plain, reverse = CrossEntropy().terms(log_p), ReverseCrossEntropy().terms(log_p)
        return self._mix(plain[0], reverse[0]), self._mix(plain[1], reverse[1])

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return self._mix(CrossEntropy().soft(logits, target), ReverseCrossEntropy().soft(logits, target))

    def _mix(self, plain: Tensor, reverse: Tensor) -> Tensor:
        return self.alpha * plain + self.beta * reverse


def symmetric_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    alpha: float = 0.1,
    beta: float = 1.0,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−α log p_y + 4β(1 − p_y), or −α Σ t log p − β Σ p max(log t, −4).

    >>> symmetric_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(2.0693)
    """
    return apply_loss(
        SymmetricCrossEntropy(alpha, beta), input, target, weight, ignore_index, reduction, label_smoothing
    )


class SymmetricCrossEntropyLoss(Loss):
    """α·CE + β·RCE. See `raoloss.functional.symmetric_cross_entropy_loss`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.kernel = SymmetricCrossEntropy(alpha, beta)
