"""The Fisher–Rao paper's losses as functions, with the arguments of `F.cross_entropy`.

`input` is logits `(C)`, `(N, C)` or `(N, C, d1, ...)`, and p their softmax. `target` is class indices y, shaped like
`input` without its class axis, or probabilities t, shaped like `input`.
"""

import torch  # noqa: F401  (for the examples)
from torch import Tensor

from raoloss.losses.apply import apply_loss
from raoloss.losses.brier import Brier
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy, Hellinger, QCrossEntropy


def fisher_rao_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """arccos²(√p_y), or arccos²(Σ√(pt)): a quarter of the squared Fisher–Rao distance. At most π²/4.

    >>> fisher_rao_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.6169)
    """
    return apply_loss(FisherRao(), input, target, weight, ignore_index, reduction, label_smoothing)


def hellinger_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """2(1 − √p_y), or 2(1 − Σ√(pt)): the squared Hellinger distance. At most 2.

    >>> hellinger_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.5858)
    """
    return apply_loss(Hellinger(), input, target, weight, ignore_index, reduction, label_smoothing)


def q_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    q: float,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """(1 − p_y^(1−q)) / (1 − q), or (1 − Σ t^q p^(1−q)) / (1 − q).

    q = 0 is MAE and q = 1 cross entropy. Zhang and Sabuncu's q is 1 minus this one: their 0.7 is 0.3 here.

    >>> q_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]), q=0.3)
    tensor(0.5492)
    """
    return apply_loss(QCrossEntropy(q), input, target, weight, ignore_index, reduction, label_smoothing)


def mae_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """1 − p_y, or ½‖p − t‖₁: the total variation distance. At most 1.

    >>> mae_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.5000)
    """
    return apply_loss(MAE(), input, target, weight, ignore_index, reduction, label_smoothing)


def brier_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """‖p − e_y‖², or ‖p − t‖²: the paper's MSE, summed over the classes. At most 2.

    >>> brier_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.5000)
    """
    return apply_loss(Brier(), input, target, weight, ignore_index, reduction, label_smoothing)


def cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """−log p_y, or −Σ t log p: torch's loss, with this library's handling of masks and empty batches.

    >>> cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]))
    tensor(0.6931)
    """
    return apply_loss(CrossEntropy(), input, target, weight, ignore_index, reduction, label_smoothing)
