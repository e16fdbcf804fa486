"""What a loss has to define. Logits are float32 or float64, `(N, C, *)`, with the classes on axis 1."""

import math

import torch
from torch import Tensor

from raoloss.losses.fused import Fused, Slope, by_autograd, level_scale

# Over fewer classes than this, torch finds a row's maximum too slowly for `_wide_slope` to pay.
_MANY_CLASSES = 256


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


class FusedKernel(Kernel):
    """A kernel with a written gradient, which spares autograd's buffers. Subclasses define `hard_slope`."""

    soft_slope: Fused | None = None
    """`soft` and its gradient, where that is written too."""

    def hard_slope(self, logits: Tensor, target: Tensor) -> Slope:
        """`hard` and its gradient."""
        raise NotImplementedError

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        _, direction, scale = self.hard_slope(logits, target)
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

    def hard_slope(self, logits: Tensor, target: Tensor) -> Slope:
        if logits.shape[1] >= _MANY_CLASSES:
            return self._wide_slope(logits, target)
        log_p, index = logits.log_softmax(1), target.unsqueeze(1)
        log_p_target = log_p.gather(1, index)
        value, weight = self.terms(log_p_target.squeeze(1))
        return Slope(value, exp_in_place(log_p).scatter_(1, index, log_p_target.expm1()), weight)

    def _wide_slope(self, logits: Tensor, target: Tensor) -> Slope:
        """The same with one exponential a logit, not two: the softmax's divisor goes into the scale."""
        shifted, index = logits - logits.amax(1, keepdim=True), target.unsqueeze(1)
        own, powers = pick(shifted, target), exp_in_place(shifted)
        total = powers.sum(1)
        log_p_target = own - total.log()
        value, weight = self.terms(log_p_target)
        return Slope(value, powers.scatter_(1, index, (log_p_target.expm1() * total).unsqueeze(1)), weight / total)


class SoftProfile(Profile):
    """A `Profile` whose `soft` and `soft_slope` both follow from `soft_terms`."""

    def soft_terms(self, log_p: Tensor, p: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """The loss h `(N, *)` against probabilities, and each class's weight −∂h/∂(log p), `(N, C, *)`.

        Like `soft`, it must use no operation in place, which a selective checkpoint would refuse.
        """
        raise NotImplementedError

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        return self.soft_terms(log_p, exp(log_p), target)[0]

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        log_p = logits.log_softmax(1)
        p = exp(log_p)
        return through_softmax(p, *self.soft_terms(log_p, p, target))


def through_softmax(p: Tensor, value: Tensor, weight: Tensor) -> Slope:
    """The slope of a loss with the weights w = −∂h/∂(log p), which is p·Σw − w. It overwrites `p`."""
    return Slope(value, p.mul_(weight.sum(1, keepdim=True)).sub_(weight), level_scale(value))


def exp(values: Tensor, power: float = 1.0) -> Tensor:
    """`exp_in_place`, in a new tensor."""
    return (values * (power / math.log(2))).exp2()


def exp_in_place(values: Tensor, power: float = 1.0) -> Tensor:
    """exp(power · values), through exp2, which on some processors is several times as fast as torch's exp."""
    return values.mul_(power / math.log(2)).exp2_()


def floored_log(values: Tensor, floor: float) -> Tensor:
    """A floor keeps 0·log 0 at 0, and spares torch's logarithm its slow path for zeros."""
    return values.clamp_min(floor).log()


def sum_of_squares(values: Tensor) -> Tensor:
    """Over the classes, with no temporary where that is quicker."""
    if values.dim() > 2:  # torch's norm is slow along any axis but the last
        return values.square().sum(1)
    return torch.linalg.vector_norm(values, dim=1).square()


def pick(values: Tensor, target: Tensor) -> Tensor:
    """Each row's entry for its target class."""
    return values.gather(1, target.unsqueeze(1)).squeeze(1)
