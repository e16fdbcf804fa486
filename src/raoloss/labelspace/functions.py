"""The curved losses as functions."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch  # noqa: F401  (for the examples)
from torch import Tensor

from raoloss.labelspace.kernels import CurvedQuadratic, FisherRaoForm, Form, curved_cross_entropy, curved_fisher_rao
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, compiled_guard, current_space
from raoloss.losses.apply import apply_loss
from raoloss.losses.kernel import Kernel
from raoloss.losses.tracing import untraced


@lru_cache(maxsize=4)
def _kernel(build: Callable[..., Kernel], space: LabelSpace, *options: Any) -> Kernel:
    """Building a kernel costs more than a batch does."""
    return untraced(build, space, *options)


def _curved_loss(
    recipe: tuple[Any, ...], space: LabelSpace | ConfusionTracker, input: Tensor, target: Tensor, options: Any
) -> Tensor:
    """`recipe` is what builds a kernel from a space, and then its options."""
    kernel = _kernel(recipe[0], current_space(space), *recipe[1:])
    return apply_loss(kernel, input, target, *options) + compiled_guard(space)


def curved_quadratic_loss(
    input: Tensor,
    target: Tensor,
    space: LabelSpace | ConfusionTracker,
    scale: float | None = None,
    *,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Σ g_jk |p_j − t_j| |p_k − t_k|.

    The function form of `CurvedQuadraticLoss`. It takes `input`, `target` and that class's arguments.

    Examples:
        >>> curved_quadratic_loss(torch.zeros(1, 2), torch.tensor([0]), LabelSpace.flat(2), scale=0.5)
        tensor(0.7500)
    """
    options = (weight, ignore_index, reduction, label_smoothing)
    return _curved_loss((CurvedQuadratic, scale), space, input, target, options)


def curved_cross_entropy_loss(
    input: Tensor,
    target: Tensor,
    space: LabelSpace | ConfusionTracker,
    form: Form = "proper",
    *,
    strength: float | None = None,
    scale: float | None = None,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """Cross entropy that knows which classes are alike.

    The function form of `CurvedCrossEntropyLoss`. It takes `input`, `target` and that class's arguments.

    Examples:
        >>> space = LabelSpace([[1, 0.5], [0.5, 1]])
        >>> curved_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]), space, "similarity")
        tensor(0.2877)
    """
    options = (weight, ignore_index, reduction, label_smoothing)
    return _curved_loss((curved_cross_entropy, form, strength, scale), space, input, target, options)


def curved_fisher_rao_loss(
    input: Tensor,
    target: Tensor,
    space: LabelSpace | ConfusionTracker,
    form: FisherRaoForm = "groups",
    *,
    group_weight: float | None = None,
    strength: float | None = None,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The Fisher–Rao loss on the classes and their groups at once.

    The function form of `CurvedFisherRaoLoss`. It takes `input`, `target` and that class's arguments.

    Examples:
        >>> space = LabelSpace.from_hierarchy({"a": "near", "b": "near", "c": "far"})
        >>> losses = curved_fisher_rao_loss(50 * torch.eye(3), torch.tensor([0, 0, 0]), space, reduction="none")
        >>> losses.round(decimals=2)
        tensor([0.0000, 1.3400, 2.4700])
    """
    options = (weight, ignore_index, reduction, label_smoothing)
    return _curved_loss((curved_fisher_rao, form, group_weight, strength), space, input, target, options)
