"""Generalised cross entropy (Zhang and Sabuncu, NeurIPS 2018): q-cross entropy, with q counted from the other end."""

from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.modules import Loss
from raoloss.losses.q_cross_entropy import MAE, QCrossEntropy


def _kernel(q: float) -> QCrossEntropy:
    if not 0 <= q <= 1:
        raise InputError(f"q must be between 0 and 1, got {q}")
    return MAE() if q == 1 else QCrossEntropy(1 - q)


class GeneralizedCrossEntropyLoss(Loss):
    """Generalised cross entropy: (1 − p_y^q) / q, or (1 − Σ t^(1−q) p^q) / q.

    The other arguments and the shapes are those of `Loss`.

    Args:
        q: From 0, which is cross entropy, to 1, which is MAE. It is 1 minus the q of `QCrossEntropyLoss`.

    References:
        Zhang and Sabuncu, *Generalized Cross Entropy Loss for Training Deep Neural Networks with Noisy Labels*,
        NeurIPS 2018.
    """

    _build = staticmethod(_kernel)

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
