"""Normalised cross entropy plus asymmetric generalised cross entropy (Zhou et al., ICML 2021)."""

import math
from dataclasses import dataclass

from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_constants
from raoloss.losses.kernel import SoftProfile
from raoloss.losses.modules import Loss
from raoloss.losses.nce_rce import ActivePassive
from raoloss.losses.q_cross_entropy import MAE
from raoloss.losses.statistics import Statistics, Terms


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
        return self._terms(*MAE().terms(log_p))

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        return Terms(*self._terms(row.miss, row.p))

    def _terms(self, miss: Tensor, p: Tensor) -> tuple[Tensor, Tensor]:
        return self._shrink(miss) * (-self._top / self.q), p * (p + self.a).pow(self.q - 1)

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        shrink = target * self._shrink(1 - p)
        return shrink.sum(1) * (-self._top / self.q), self._top * (shrink + target) * p / (self.a + p)

    def _shrink(self, miss: Tensor) -> Tensor:
        """(a + p)^q / (a + 1)^q − 1, written so that it keeps its digits near p = 1."""
        return (self.q * (miss / -(self.a + 1)).log1p()).expm1()

    @property
    def _top(self) -> float:
        return (self.a + 1) ** self.q


def _kernel(alpha: float, beta: float, a: float, q: float) -> ActivePassive:
    return ActivePassive(AsymmetricGeneralizedCrossEntropy(a, q), alpha, beta)


class NCEAGCELoss(Loss):
    """Normalised cross entropy plus asymmetric generalised cross entropy.

    It is α log p_y / Σ log p + β((a + 1)^q − (a + p_y)^q) / q, or the mean of that over y drawn from t, which is not
    least at p = t. The defaults are settings for CIFAR-10; with 100 classes, α = 10, β = 0.1, a = 1.8 and q = 3 are
    usual. The other arguments and the shapes are those of `Loss`.

    Args:
        alpha: α, above 0.
        beta: β, above 0.
        a: The shift, above 0.
        q: The power, above 0.

    References:
        Zhou et al., *Asymmetric Loss Functions for Learning with Noisy Labels*, ICML 2021.
    """

    _build = staticmethod(_kernel)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 1.0,
        beta: float = 4.0,
        a: float = 6.0,
        q: float = 1.5,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(alpha=alpha, beta=beta, a=a, q=q)
