"""Robust losses from other papers, as modules."""

from torch import Tensor

from raoloss.losses.jensen_shannon import JensenShannon
from raoloss.losses.mixtures import nce_agce, nce_rce, symmetric_cross_entropy
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import generalized_cross_entropy


class GeneralizedCrossEntropyLoss(Loss):
    """Generalised cross entropy: (1 − p_y^q) / q, or (1 − Σ t^(1−q) p^q) / q.

    The other arguments and the shapes are those of `Loss`.

    Args:
        q: From 0, which is cross entropy, to 1, which is MAE. It is 1 minus the q of `QCrossEntropyLoss`.

    References:
        Zhang and Sabuncu, *Generalized Cross Entropy Loss for Training Deep Neural Networks with Noisy Labels*,
        NeurIPS 2018.
    """

    _build = staticmethod(generalized_cross_entropy)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        q: float = 0.7,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(q=q)


class SymmetricCrossEntropyLoss(Loss):
    """Cross entropy plus reverse cross entropy (RCE), which is −Σ p log t with log 0 taken as A.

    It is −α log p_y + β|A|(1 − p_y), or −α Σ t log p − β Σ p max(log t, A). The second form is not least at p = t, so
    do not distil with it. The defaults are settings for CIFAR-10; with 100 classes, α = 6 and β = 0.1 are usual. The
    other arguments and the shapes are those of `Loss`.

    Args:
        alpha: α, above 0.
        beta: β, above 0.
        log_zero: A, below 0. The paper has −4. The authors' code clips t at 10⁻⁴, which is −9.21 and weighs RCE 2.3
            times as much; use that to match results made with their code.

    References:
        Wang et al., *Symmetric Cross Entropy for Robust Learning with Noisy Labels*, ICCV 2019.
    """

    _build = staticmethod(symmetric_cross_entropy)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 0.1,
        beta: float = 1.0,
        log_zero: float = -4.0,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(alpha=alpha, beta=beta, log_zero=log_zero)


class NCERCELoss(Loss):
    """Normalised cross entropy plus reverse cross entropy.

    It is α log p_y / Σ log p + β|A|(1 − p_y), or α Σ t log p / Σ log p − β Σ p max(log t, A). The second form is not
    least at p = t. The defaults are settings for CIFAR-10; with 100 classes, α = 10 and β = 0.1 are usual. The other
    arguments and the shapes are those of `Loss`.

    Args:
        alpha: α, above 0.
        beta: β, above 0.
        log_zero: A, as in `SymmetricCrossEntropyLoss`: −4 in the paper, and −9.21 in the authors' code.

    References:
        Ma et al., *Normalized Loss Functions for Deep Learning with Noisy Labels*, ICML 2020.
    """

    _build = staticmethod(nce_rce)

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        alpha: float = 1.0,
        beta: float = 1.0,
        log_zero: float = -4.0,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(alpha=alpha, beta=beta, log_zero=log_zero)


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

    _build = staticmethod(nce_agce)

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
