"""Any loss for yes-or-no labels, one logit each: the counterpart of `BCEWithLogitsLoss`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.losses.apply import reduce_rows
from raoloss.losses.autocast import without_autocast
from raoloss.losses.checks import check_broadcasts, check_options
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.registry import bare_loss, formula_of
from raoloss.losses.targets import ROUNDING, refuse_where, seen_within
from raoloss.losses.tracing import script_refusal


def binary_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    loss: str | Loss = "cross-entropy",
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
    ignore_index: int = -100,
) -> Tensor:
    """`loss` between (1 − σ(input), σ(input)) and (1 − target, target), for each element.

    The function form of `BinaryLoss`. It takes `input` and `target`, and then that class's arguments.

    Examples:
        >>> binary_loss(torch.zeros(2, 3), torch.ones(2, 3), loss="fisher-rao")
        tensor(0.6169)
    """
    _check_options(reduction, ignore_index)
    _check_shapes(input, target, weight=weight, pos_weight=pos_weight)
    logit = input.reshape(-1).to(torch.promote_types(input.dtype, torch.float32))
    yes, counted = _as_probabilities(target.detach().reshape(-1).to(logit.dtype), ignore_index)
    if counted is not None:
        logit = torch.where(counted, logit, 0.0)  # padding may hold NaN, which would reach the gradient
    # One row with two classes at many positions, which vectorises far better than many rows of two.
    logits = torch.stack([F.logsigmoid(-logit), F.logsigmoid(logit)])[None]
    with without_autocast(input) as autocast_dtype:
        labels = yes if target.is_floating_point() else yes.long()
        yes_weight = None if pos_weight is None else pos_weight.to(yes).expand(input.shape).reshape(-1)
        values = _two_class_loss(formula_of(loss), logits, labels[None], yes_weight)
    values = (values if counted is None else torch.where(counted, values, 0.0)).reshape(input.shape)
    reduced = reduce_rows(values if weight is None else values * weight.to(values.dtype), reduction, counted)
    return reduced if autocast_dtype else reduced.to(input.dtype)


class BinaryLoss(nn.BCEWithLogitsLoss):
    """Any loss in place of `nn.BCEWithLogitsLoss`: each element is a problem of two classes.

    It inherits from torch's class because hosts such as skorch apply the sigmoid to predictions only then.

    Args:
        weight: A weight for each element, which broadcasts to the input.
        loss: A name or a module. It supplies only the formula, so weights or smoothing on it are refused.
            The default is cross entropy, since a bounded loss takes a rare label's few positives for noise.
        reduction: `"none"`, `"sum"` or `"mean"`.
        pos_weight: The weight of a positive target, which broadcasts to the input, such as `(labels,)`.
        ignore_index: A target that has no loss and no gradient, and does not count in the mean.

    Shape:
        - `input`: logits of any shape.
        - `target`: probabilities, integers or booleans of that shape.
        - The result: a scalar or, with `reduction="none"`, that shape.
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        loss: str | Loss = "cross-entropy",
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        ignore_index: int = -100,
    ) -> None:
        _check_options(reduction, ignore_index)
        super().__init__(weight, reduction=reduction, pos_weight=pos_weight)
        self.loss, self.ignore_index = bare_loss(loss), ignore_index

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        return binary_loss(
            input,
            target,
            self.weight,
            loss=self.loss,
            reduction=self.reduction,
            pos_weight=self.pos_weight,
            ignore_index=self.ignore_index,
        )


def _as_probabilities(target: Tensor, ignore_index: int) -> tuple[Tensor, Tensor | None]:
    """`target` within [0, 1], and which entries count: all, if None."""
    if seen_within(target, 0, 1):
        return target, None
    counted = target != ignore_index
    within = (target >= -ROUNDING) & (target <= 1 + ROUNDING)
    refuse_where(counted & ~within, target, f"target must be ignore_index ({ignore_index}) or between 0 and 1")
    return target.clamp(0, 1), counted


def _two_class_loss(kernel: Kernel, logits: Tensor, yes: Tensor, yes_weight: Tensor | None) -> Tensor:
    if not yes.is_floating_point():
        values = kernel.hard(logits, yes)
        return values if yes_weight is None else values * torch.where(yes == 1, yes_weight, 1.0)
    targets = torch.stack([1 - yes, yes], 1)
    if yes_weight is None:
        return kernel.soft(logits, targets)
    return kernel.weighted_soft(logits, targets, torch.stack([torch.ones_like(yes_weight), yes_weight]))


def _check_shapes(input: Tensor, target: Tensor, **weights: Tensor | None) -> None:
    if not input.is_floating_point():
        raise InputError(f"input must be floating-point logits, got {input.dtype}")
    if target.shape != input.shape:
        raise InputError(f"target must have the shape of input, {tuple(input.shape)}, got {tuple(target.shape)}")
    check_broadcasts(input.shape, **weights)


def _check_options(reduction: str, ignore_index: int) -> None:
    check_options(reduction)
    if 0 <= ignore_index <= 1:
        raise InputError(f"ignore_index must be below 0 or above 1, where no target is, got {ignore_index}")
