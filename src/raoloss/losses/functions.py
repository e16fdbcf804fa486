"""The Fisher–Rao paper's losses as functions, with the arguments of `F.cross_entropy`."""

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
    """arccos²(√p_y).

    The function form of `FisherRaoLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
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
    """2(1 − √p_y).

    The function form of `HellingerLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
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
    """(1 − p_y^(1−q)) / (1 − q).

    The function form of `QCrossEntropyLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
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
    """1 − p_y.

    The function form of `MAELoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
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
    """‖p − e_y‖².

    The function form of `BrierLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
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
    """−log p_y.

    The function form of `CrossEntropyLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
        >>> cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]))
        tensor(0.6931)
    """
    return apply_loss(CrossEntropy(), input, target, weight, ignore_index, reduction, label_smoothing)
