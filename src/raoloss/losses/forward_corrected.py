"""Forward correction (Patrini et al., CVPR 2017) of any loss."""

from typing import Any

import torch
from torch import Tensor

from raoloss.geometry.arrays import Array, as_transition
from raoloss.losses.forward import ForwardCorrected
from raoloss.losses.modules import Loss
from raoloss.losses.registry import bare_loss, formula_of, register_loss


def _kernel(transition: Array, loss: str | Loss) -> ForwardCorrected:
    return ForwardCorrected(formula_of(loss), as_transition(transition))


class ForwardCorrectedLoss(Loss):
    """Any loss of Tᵀp, the prediction after it has passed through known label noise, so that p learns the true classes.

    The other arguments and the shapes are those of `Loss`.

    Args:
        transition: T[true, given], `(C, C)`, as in an audit's `transition_matrix`. Each row sums to 1, give or take
            0.02 as in a rounded table.
        loss: A name or a module. It supplies only the formula, so weights or smoothing on it are refused.

    References:
        Patrini et al., *Making Deep Neural Networks Robust to Label Noise: a Loss Correction Approach*, CVPR 2017.
    """

    transition: Tensor
    _build = staticmethod(_kernel)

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
        self.register_buffer("transition", None)
        self.loss, self.transition = bare_loss(loss), transition  # checked on assignment

    @property
    @torch.jit.unused
    def kernel(self) -> ForwardCorrected:  # type: ignore[override]
        return ForwardCorrected(formula_of(self.loss), self.transition)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "loss":
            value = bare_loss(value)
        elif name == "transition":
            value = as_transition(value).to(torch.get_default_dtype())
        super().__setattr__(name, value)


register_loss("forward-corrected", ForwardCorrectedLoss)
