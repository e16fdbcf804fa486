"""The Fisher–Rao loss for regression: the squared distance between two normal distributions."""

import math

import torch
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.losses.apply import reduce_rows
from raoloss.losses.checks import check_broadcasts, check_constants, check_options
from raoloss.losses.targets import refuse_where
from raoloss.losses.tracing import script_refusal


def gaussian_fisher_rao_loss(
    mean: Tensor, std: Tensor, target: Tensor, *, target_std: float, reduction: str = "mean"
) -> Tensor:
    """The squared Fisher–Rao distance from N(`mean`, `std`²) to N(`target`, `target_std`²).

    The function form of `GaussianFisherRaoLoss`, with that class's arguments and shapes.

    Examples:
        >>> gaussian_fisher_rao_loss(torch.zeros(1), torch.ones(1), torch.ones(1), target_std=1.0)
        tensor(0.9609)
    """
    _check_options(target_std, reduction)
    if target.shape != mean.shape:  # broadcasting (N, 1) against (N,) would compare every row with every other
        raise InputError(f"target must have the shape of mean, {tuple(mean.shape)}, got {tuple(target.shape)}")
    check_broadcasts(mean.shape, std=std)
    refuse_where(std <= 0, std.detach(), "std must be positive, as from softplus or exp")
    dtype = torch.promote_types(mean.dtype, torch.float32)
    std = std.to(dtype)
    scale = 2 * math.sqrt(target_std) * std.sqrt()
    along = (mean.to(dtype) - target.to(dtype)) / (math.sqrt(2) * scale)
    across = (std - target_std) / scale
    # √u. arsinh √u / √u is smooth in u, so a shift below one rounding error removes its 0/0 at no cost.
    root = torch.hypot(along, torch.hypot(across, across.new_tensor(torch.finfo(dtype).eps)))
    ratio = root.asinh() / root
    return reduce_rows(8 * ((along * ratio).square() + (across * ratio).square()), reduction)


class GaussianFisherRaoLoss(nn.Module):
    """A regression loss: the squared Fisher–Rao distance from the prediction N(μ, σ²) to the target N(y, s²).

    It is 8 arsinh² √u, with u = ((μ − y)²/2 + (σ − s)²) / (4σs). Call it as `criterion(mean, std, target)`. The σ that
    it learns is not the noise's standard deviation. Half precision is computed and returned in float32.

    Args:
        target_std: s, in the target's units. The smaller it is, the less outliers count.
        reduction: `"none"`, `"sum"` or `"mean"`.

    Shape:
        - `mean` and `target`: any one shape.
        - `std`: positive, and broadcasts to that shape.
        - The result: a scalar or, with `reduction="none"`, that shape.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*,
        which ends by asking for such a loss.
    """

    def __init__(self, target_std: float, *, reduction: str = "mean") -> None:
        super().__init__()
        _check_options(target_std, reduction)
        self.target_std = target_std
        self.reduction = reduction

    def forward(self, mean: Tensor, std: Tensor, target: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        return gaussian_fisher_rao_loss(mean, std, target, target_std=self.target_std, reduction=self.reduction)

    def extra_repr(self) -> str:
        return f"target_std={self.target_std}"


def _check_options(target_std: float, reduction: str) -> None:
    check_options(reduction)
    check_constants(target_std=target_std)
    if not 0 < target_std < math.inf:
        raise InputError(f"target_std must be a positive number, got {target_std}")
