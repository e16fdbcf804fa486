"""Forward correction (Patrini et al., CVPR 2017): score the prediction after it has passed through the label noise."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from raoloss.geometry.arrays import Array, as_transition, check_transition_size, in_float64
from raoloss.losses.kernel import Kernel, Profile
from raoloss.losses.modules import Loss
from raoloss.losses.registry import bare_loss, formula_of, register_loss


@dataclass(frozen=True, eq=False)
class ForwardCorrected(Kernel):
    """`kernel` applied to Tᵀp, where `transition[true, given]` has rows that sum to 1."""

    kernel: Kernel
    transition: Tensor

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        if isinstance(self.kernel, Profile):
            log_joint = logits.log_softmax(1) + self._likelihood(logits, target).log()
            return self.kernel.terms(_log_sum_exp(log_joint))[0]
        return self.kernel.hard(self._given_logits(logits), target)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.kernel.soft(self._given_logits(logits), target)

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        if not isinstance(self.kernel, Profile):
            return super().gradient(logits, target)
        p = logits.softmax(1)
        joint = p * self._likelihood(logits, target)
        given = joint.sum(1, keepdim=True).clamp_min_(torch.finfo(p.dtype).tiny)
        return p.sub_(joint.div_(given)).mul_(self.kernel.terms(given.log())[1])

    def _likelihood(self, logits: Tensor, target: Tensor) -> Tensor:
        """T[:, y] for each row's label y, `(N, C, *)`."""
        check_transition_size(self.transition, logits.shape[1])
        return torch.nn.functional.embedding(target, self.transition.to(logits).T).movedim(-1, 1)

    def _given_logits(self, logits: Tensor) -> Tensor:
        """log Tᵀp. It is summed in float64, which follows a class down to a probability of 1e-308."""
        check_transition_size(self.transition, logits.shape[1])
        p = in_float64(logits).softmax(1)
        given = torch.einsum("nc...,cg->ng...", p, in_float64(self.transition).to(p))
        lost = given < torch.finfo(p.dtype).tiny
        log_given = torch.where(lost, -torch.inf, torch.where(lost, 1.0, given).log())
        return log_given.to(logits.dtype).to(logits.device)


def _log_sum_exp(values: Tensor) -> Tensor:
    """Over axis 1, with a zero gradient rather than NaN where every entry is −inf."""
    empty = values.amax(1, keepdim=True) == -torch.inf
    return torch.where(empty.squeeze(1), -torch.inf, torch.where(empty, 0.0, values).logsumexp(1))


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
