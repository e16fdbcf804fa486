"""What a loss has to define. Logits are float32 or float64, `(N, C, *)`, with the classes on axis 1."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.losses.fused import Fused, Slope, by_autograd, level_scale
from raoloss.losses.statistics import Needs, Statistics, Terms, exp, slope_by_statistics


class Kernel:
    """The mathematics of a loss: a value for each row, with no masks, weights or reduction.

    A subclass defines `hard`. It needs `soft` too for probability targets, label smoothing, and floating-point targets
    in `BinaryLoss`. Both get float32 or float64 logits `(N, C, *)`, with the classes on axis 1.
    """

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        """The loss `(N, *)` against class indices `(N, *)`."""
        raise NotImplementedError

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        """The loss `(N, *)` against probabilities `(N, C, *)`."""
        raise NotImplementedError(f"{type(self).__name__} takes class indices only, and no label smoothing")

    def weighted_soft(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """`soft` under class weights, which broadcast to `(N, C, *)`. A row weighs its target's mean weight."""
        return (target * weight).sum(1) * self.soft(logits, target)

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        """Each row's gradient of `hard` with respect to its logits, `(N, C, *)`."""
        return by_autograd(self.hard, logits, target).direction


class ModuleKernel(Kernel):
    """A loss module that is more than a kernel, called on plain `(N, C)` batches with `reduction="none"`."""

    def __init__(self, module: nn.Module) -> None:
        unreduced: Any = copy.copy(module)
        unreduced.reduction = "none"
        self._module = unreduced

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return self._rows(logits, target.flatten())

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return self._rows(logits, target.movedim(1, -1).flatten(0, -2))

    def _rows(self, logits: Tensor, target: Tensor) -> Tensor:
        values = self._module(logits.movedim(1, -1).flatten(0, -2), target)
        if values.shape != target.shape[:1]:
            raise InputError(f"{type(self._module).__name__} must give one loss a row when its reduction is 'none'")
        return values.view_as(logits[:, 0])


class FusedKernel(Kernel):
    """A kernel that, against class indices, is a formula on a row's `Statistics`. That spares autograd's buffers.

    `hard` and `soft` remain the definition, from which compilers, `torch.func` and higher derivatives work.
    """

    soft_slope: Fused | None = None
    """`soft` and its gradient, if that is written out. Otherwise autograd finds it, a block at a time."""

    def needs(self, smoothing: float) -> Needs | None:
        """What `formula` reads. None means that under this smoothing there is no formula, and `soft` is used."""
        return None if smoothing else Needs()

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        """The loss, and the weights that make its gradient. It may use no operation in place."""
        raise NotImplementedError

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.soft(logits, one_hot(target, logits))

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        _, direction, scale = slope_by_statistics(self.formula, self.needs(0.0) or Needs(), 0.0, logits, target)
        return direction.mul_(scale.unsqueeze(1))


class Profile(FusedKernel):
    """A `Kernel` whose loss h depends only on the probability of the given label. A subclass defines `terms`.

    The fused backward pass, `noise_bounds`, `loss_curve` and `calibrated_probabilities` all follow from that method.
    Probability targets and label smoothing do not: they need `soft`, as in any `Kernel`.
    """

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        """The loss and its slope, element by element.

        Args:
            log_p: Log-probabilities of the given labels, of any shape.

        Returns:
            The loss h and the weight w = −dh/d(log p), both of that shape. The logits' gradient is w·(p − e_y).
        """
        raise NotImplementedError

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.terms(pick(logits.log_softmax(1), target))[0]

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        return Terms(*self.terms(row.log_p))


class SoftKernel(FusedKernel):
    """A kernel whose `soft` and `soft_slope` follow from `soft_terms`. On a CPU that halves autograd's time."""

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss h `(N, *)` against probabilities, and each class's weight w = −∂h/∂(log p), `(N, C, *)`.

        Like `soft`, it must use no operation in place, which a selective checkpoint would refuse.
        """
        raise NotImplementedError

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        return self.soft_terms(log_p, exp(log_p), target)[0]

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        log_p = logits.log_softmax(1)
        p = exp(log_p)
        value, weight = self.soft_terms(log_p, p, target)
        return Slope(value, p.mul_(weight.sum(1, keepdim=True)).sub_(weight), level_scale(value))


class SoftProfile(Profile, SoftKernel):
    """A `Profile` that takes probability targets too."""


def one_hot(target: Tensor, logits: Tensor) -> Tensor:
    return torch.zeros_like(logits).scatter(1, target.unsqueeze(1), 1.0)


def pick(values: Tensor, target: Tensor) -> Tensor:
    """Each row's entry for its target class."""
    return values.gather(1, target.unsqueeze(1)).squeeze(1)
