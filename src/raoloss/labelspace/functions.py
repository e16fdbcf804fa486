"""The curved losses as functions: `space`, then the arguments of the flat losses.

p is the softmax of `input`, t the target as probabilities, and M is `space.mixing(strength)`.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch  # noqa: F401  (for the examples)
from torch import Tensor

from raoloss.labelspace.kernels import CurvedFisherRao, CurvedQuadratic, Form, curved_cross_entropy
from raoloss.labelspace.space import DEFAULT_STRENGTH, LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, current_space
from raoloss.losses.apply import apply_loss
from raoloss.losses.kernel import Kernel


@lru_cache(maxsize=4)
def _kernel(build: Callable[..., Kernel], space: LabelSpace, *options: Any) -> Kernel:
    """Building a kernel costs more than a batch does."""
    return build(space, *options)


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
    """Σ g_jk |p_j − t_j| |p_k − t_k|, with g = `space.metric(scale)`: the paper's CQE.

    >>> curved_quadratic_loss(torch.zeros(1, 2), torch.tensor([0]), LabelSpace.flat(2), scale=0.5)
    tensor(0.7500)
    """
    kernel = _kernel(CurvedQuadratic, current_space(space), scale)
    return apply_loss(kernel, input, target, weight, ignore_index, reduction, label_smoothing)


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

    - "proper": KL(tM ‖ pM). Its optimum is the true probabilities.
    - "similarity": −log Σ_j C_yj p_j, with C shrunk to `strength`. Similar classes earn partial credit.
    - "paper": −log Σ_j g_yj p_j, eq. 7 as printed, with a `scale` below 1. *Dissimilar* classes earn the most credit.

    >>> curved_cross_entropy_loss(torch.zeros(1, 2), torch.tensor([0]), LabelSpace([[1, 0.5], [0.5, 1]]), "similarity")
    tensor(0.2877)
    """
    kernel = _kernel(curved_cross_entropy, current_space(space), form, strength, scale)
    return apply_loss(kernel, input, target, weight, ignore_index, reduction, label_smoothing)


def curved_fisher_rao_loss(
    input: Tensor,
    target: Tensor,
    space: LabelSpace | ConfusionTracker,
    *,
    strength: float = DEFAULT_STRENGTH,
    weight: Tensor | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """arccos²(Σ√(pM · tM)): the Fisher–Rao loss after the label and the prediction both pass through M.

    >>> curved_fisher_rao_loss(torch.zeros(1, 2), torch.tensor([0]), LabelSpace([[1, 0.5], [0.5, 1]]))
    tensor(0.0289)
    """
    kernel = _kernel(CurvedFisherRao, current_space(space), strength)
    return apply_loss(kernel, input, target, weight, ignore_index, reduction, label_smoothing)
