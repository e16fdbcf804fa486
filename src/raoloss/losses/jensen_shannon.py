"""The Jensen–Shannon loss (Englesson and Azizpour, NeurIPS 2021), without their term between augmentations."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import SoftProfile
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
        # A floor keeps 0·log 0 at 0. Under a lower one the second derivative would overflow.
        floor = torch.finfo(p.dtype).tiny ** 0.5
        log_mixture = p.lerp(target, self.pi).clamp_min(floor).log()
        from_target = (target * (target.clamp_min(floor).log() - log_mixture)).sum(1)
        weight = p * (log_mixture - log_p.clamp_min(math.log(floor))) * ((1 - self.pi) / self._scale)
        return from_target * (self.pi / self._scale) - weight.sum(1), weight

    @property
    def _scale(self) -> float:
        return -(1 - self.pi) * math.log1p(-self.pi)
