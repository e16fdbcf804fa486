"""The Jensen–Shannon loss (Englesson and Azizpour, NeurIPS 2021), without their term between augmentations."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import SoftProfile, floored_log
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import MAE


@dataclass(frozen=True)
class JensenShannon(SoftProfile):
    pi: float

    def __post_init__(self) -> None:
        check_constants(pi=self.pi)
        if not 0 < self.pi < 1:
            raise InputError(f"pi must be above 0 and below 1, got {self.pi}")

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        miss, p = MAE().terms(log_p)
        log_rest = math.log1p(-self.pi)
        log_mixture = (-(1 - self.pi) * miss).log1p()
        # p·log(p/m) is 0 at p = 0, where the logarithm itself is −inf.
        own = p * (log_p.clamp_min(-1e4) - log_mixture) / -log_rest
        return miss + own - self.pi * log_mixture / self._scale, p - own

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        floor = torch.finfo(p.dtype).tiny ** 0.5  # under a lower one the second derivative would overflow
        log_mixture = floored_log(p.lerp(target, self.pi), floor)
        from_target = (target * (floored_log(target, floor) - log_mixture)).sum(1)
        weight = p * (log_mixture - log_p.clamp_min(math.log(floor))) * ((1 - self.pi) / self._scale)
        return from_target * (self.pi / self._scale) - weight.sum(1), weight

    @property
    def _scale(self) -> float:
        return -(1 - self.pi) * math.log1p(-self.pi)


class JensenShannonLoss(Loss):
    """The weighted Jensen–Shannon divergence between target and prediction.

    It is (π KL(t‖m) + (1 − π) KL(p‖m)) / Z, with m = πt + (1 − π)p and Z = −(1 − π) log(1 − π). The paper's term
    between augmented copies of an input is not included. The other arguments and the shapes are those of `Loss`.

    Args:
        pi: π, between 0 and 1. The loss tends to cross entropy near 0, and to MAE near 1.

    References:
        Englesson and Azizpour, *Generalized Jensen-Shannon Divergence Loss for Learning with Noisy Labels*,
        NeurIPS 2021.
    """

    _build = staticmethod(JensenShannon)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        pi: float = 0.5,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(pi=pi)
