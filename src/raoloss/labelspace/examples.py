"""The paper's further work: a curvature for each example."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.labelspace.kernels import credited_cross_entropy
from raoloss.labelspace.latent import LatentSpace
from raoloss.labelspace.space import GENTLE_STRENGTH, check_share
from raoloss.losses.apply import apply_loss
from raoloss.losses.checks import check_options
from raoloss.losses.kernel import Kernel
from raoloss.losses.tracing import script_refusal


@dataclass(frozen=True, eq=False)
class ExampleCrossEntropy(Kernel):
    """The similarity form for one batch, whose rows each bring their own `credit` `(N, C)` for the wrong classes."""

    credit: Tensor

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return credited_cross_entropy(logits, self.credit.to(logits).log().scatter(1, target.unsqueeze(1), 0.0))


class ExampleCurvedLoss(nn.Module):
    """Cross entropy in which a wrong class earns credit as far as *this example* looks like it.

    It is −log(p_y + s/(1 − s) · Σ_{j≠y} c_j p_j), where c is the example's row of `latent.similarity`. Call it as
    `criterion(input, target, examples)`. `weight`, `ignore_index` and `reduction` are those of `Loss`.

    Args:
        latent: The training examples' `LatentSpace`.
        strength: s, from 0 to below 0.5.

    Shape:
        - `input`: logits, `(N, C)`.
        - `target`: class indices, `(N,)`.
        - `examples`: each row's position among the examples of `latent`, `(N,)`.

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, its further work.
    """

    weight: Tensor | None

    def __init__(
        self,
        latent: LatentSpace,
        *,
        strength: float = GENTLE_STRENGTH,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
    ) -> None:
        super().__init__()
        check_share("strength", strength, 0.5)
        check_options(reduction)
        self.latent, self.strength, self.ignore_index, self.reduction = latent, strength, ignore_index, reduction
        self.register_buffer("weight", weight)

    def forward(self, input: Tensor, target: Tensor, examples: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        check_share("strength", self.strength, 0.5)
        credit = self.latent.similarity(examples) * (self.strength / (1 - self.strength))
        if input.dim() != 2 or input.shape != credit.shape:
            raise InputError(
                f"input must have shape {tuple(credit.shape)}, a row for each of examples, got {tuple(input.shape)}"
            )
        return apply_loss(ExampleCrossEntropy(credit), input, target, self.weight, self.ignore_index, self.reduction)

    def extra_repr(self) -> str:
        return f"strength={self.strength}"
