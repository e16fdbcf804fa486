"""Forward correction (Patrini et al., CVPR 2017) of any loss, as a function and a module."""

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.geometry.arrays import Array, as_tensor
from raoloss.losses.apply import apply_loss
from raoloss.losses.forward import ForwardCorrected
from raoloss.losses.modules import Loss


def forward_corrected_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    transition: Array,
    loss: str | Loss = "cross-entropy",
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`loss` of Tᵀp, where `transition[true, given]` says how labels go wrong. The model learns the true classes.

    The matrix is checked on every call. The module checks it once.

    >>> forward_corrected_loss(torch.zeros(1, 2), torch.tensor([0]), transition=[[0.6, 0.4], [0.0, 1.0]])
    tensor(1.2040)
    """
    kernel = ForwardCorrected(_formula(loss).kernel, _checked(transition))
    _check_classes(input, kernel.transition)
    return apply_loss(kernel, input, target, weight, ignore_index, reduction, label_smoothing)


class ForwardCorrectedLoss(Loss):
    """`loss` of Tᵀp. See `raoloss.functional.forward_corrected_loss`."""

    transition: Tensor

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        transition: Array,
        loss: str | Loss = "cross-entropy",
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.loss = _formula(loss)
        self.register_buffer("transition", _checked(transition).to(torch.get_default_dtype(), copy=True))

    @property
    def kernel(self) -> ForwardCorrected:  # type: ignore[override]
        return ForwardCorrected(self.loss.kernel, self.transition)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        _check_classes(input, self.transition)
        return super().forward(input, target)


def _formula(loss: str | Loss) -> Loss:
    from raoloss.losses.registry import bare_loss  # the registry imports this module

    return bare_loss(loss)


def _checked(transition: Array) -> Tensor:
    matrix = as_tensor("transition", transition).detach()
    if matrix.dim() != 2 or matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"transition must be a square matrix, got shape {tuple(matrix.shape)}")
    if torch.compiler.is_compiling():
        return matrix
    sums = matrix.sum(1)
    if not ((matrix >= 0).all() and ((sums - 1).abs() < 0.02).all()):  # published matrices are rounded
        raise InputError(
            "transition[true, given] must have no negative entry, and rows that sum to 1; "
            f"got a least entry of {matrix.min():g} and sums from {sums.min():g} to {sums.max():g}"
        )
    return matrix / sums[:, None]


def _check_classes(input: Tensor, transition: Tensor) -> None:
    if input.dim() and (n_classes := input.shape[min(1, input.dim() - 1)]) != len(transition):
        raise InputError(f"transition must have a row for each of the {n_classes} classes, got {len(transition)}")
