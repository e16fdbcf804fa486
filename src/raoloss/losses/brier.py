"""The Brier score, which the Fisher–Rao paper calls mean squared error."""

from dataclasses import dataclass

from torch import Tensor

from raoloss.losses.kernel import FusedKernel
from raoloss.losses.statistics import Needs, Statistics, Terms


@dataclass(frozen=True)
class Brier(FusedKernel):
    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return (logits.softmax(1) - target).square().sum(1)

    def needs(self, smoothing: float) -> Needs:
        return Needs(power=2.0, counts=smoothing > 0)

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        if not smoothing:
            return Terms(row.others.addcmul(row.miss, row.miss), 2 * row.p * row.miss, -2.0)
        even = row.shares(smoothing)[1]
        shortfall = row.miss - even * row.n_others  # the label's share less its probability
        value = shortfall.square() + row.others - even * (row.miss + shortfall)
        return Terms(value.clamp_min(0), 2 * row.p * (shortfall - even), -2.0)
