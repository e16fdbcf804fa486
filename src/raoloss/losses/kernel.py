"""What a loss has to define. Logits are float32 or float64, `(N, C, *)`, with the classes on axis 1."""

import math
from contextlib import suppress

import torch
from torch import Tensor

from raoloss.losses.fused import FusedLoss
from raoloss.losses.tracing import is_traced


class Kernel:
    """A loss for each row, with no masks, weights or reduction. Subclasses define `hard` and `soft`."""

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        """The loss `(N, *)` against class indices `(N, *)`."""
        raise NotImplementedError

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        """The loss `(N, *)` against probabilities `(N, C, *)`."""
        raise NotImplementedError(f"{type(self).__name__} takes class indices only, and no label smoothing")

    def masked(self, logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
        """`hard` where `counted` is true. Elsewhere the value and gradient are 0, whatever the logits hold."""
        return torch.where(counted, self.hard(blank_rows(logits, counted), target), 0.0)

    def weighted_soft(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        """`soft` under class weights: a row weighs what its target's classes weigh on average."""
        return (target * weight).sum(1) * self.soft(logits, target)

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        """Each row's gradient of `hard` with respect to its logits."""
        with torch.enable_grad():
            leaf = logits.detach().requires_grad_()
            return torch.autograd.grad(self.hard(leaf, target).sum(), leaf)[0]


class FusedKernel(Kernel):
    """A kernel with a written gradient, which spares autograd's buffers. Subclasses define `evaluate` and `slope`."""

    fewest_fused = 0
    """Smaller batches, counted in logits, take the plain form."""

    plain_masked = Kernel.masked

    def evaluate(self, logits: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        """The loss `(N, *)`, then what `slope` needs: a new buffer `(N, C, *)`, and any values for each row.

        In a checkpoint it must overwrite nothing, as a selective one keeps results for its second run.
        """
        raise NotImplementedError

    def slope(self, target: Tensor, buffer: Tensor, *by_row: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient, as a direction `(N, C, *)` written over `buffer`, times a scale `(N, *)`."""
        raise NotImplementedError

    def masked(self, logits: Tensor, target: Tensor, counted: Tensor) -> Tensor:
        # The compiler fuses the plain form itself. The size comes second: asking would tie an export to it.
        if not is_traced() and logits.numel() >= self.fewest_fused:
            # `torch.func` and forward-mode AD refuse this kind of Function, and take the plain form. The kind that
            # they accept costs more for each call than a small batch's whole loss.
            with suppress(RuntimeError):
                return FusedLoss.apply(logits, target, counted, self)
        return self.plain_masked(logits, target, counted)

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        direction, scale = self.slope(target, *self.evaluate(logits, target)[1:])
        return direction.mul_(scale.unsqueeze(1))


class Profile(FusedKernel):
    """A loss h that depends only on the log-probability of the given label. Subclasses define `terms`."""

    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        """The loss h and the weight w = −dh/d(log p), which makes the logits' gradient w·(p − e_y)."""
        raise NotImplementedError

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.terms(pick(logits.log_softmax(1), target))[0]

    def evaluate(self, logits: Tensor, target: Tensor) -> tuple[Tensor, ...]:
        log_p = logits.log_softmax(1)
        log_p_target = log_p.gather(1, target.unsqueeze(1))
        value, weight = self.terms(log_p_target.squeeze(1))
        return value, log_p, log_p_target, weight

    def slope(self, target: Tensor, buffer: Tensor, *by_row: Tensor) -> tuple[Tensor, Tensor]:
        log_p_target, weight = by_row
        return exp_in_place(buffer).scatter_(1, target.unsqueeze(1), log_p_target.expm1()), weight


def exp_in_place(values: Tensor) -> Tensor:
    """Through exp2, which on some processors is several times as fast as torch's exp."""
    return values.mul_(1 / math.log(2)).exp2_()


def pick(values: Tensor, target: Tensor) -> Tensor:
    """Each row's entry for its target class."""
    return values.gather(1, target.unsqueeze(1)).squeeze(1)


def blank_rows(logits: Tensor, counted: Tensor) -> Tensor:
    """Zero the rows that don't count: padding may hold NaN or only −inf, which would reach the gradient."""
    return torch.where(counted.unsqueeze(1), logits, 0.0)
