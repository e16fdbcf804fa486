"""The Fisher–Rao loss: the squared angle between √p and √t on the sphere."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.fused import Slope
from raoloss.losses.kernel import Profile, exp_in_place, sum_of_squares


def _angle_over_sine(sin_squared: Tensor, cos: Tensor) -> Tensor:
    # θ/sin θ is 0/0 at θ = 0 but smooth in sin²θ, so a shift of one rounding error removes the singularity at no cost.
    sin = (sin_squared + torch.finfo(cos.dtype).eps).sqrt()
    return torch.atan2(sin, cos) / sin


def squared_angle(sin_squared: Tensor, cos: Tensor) -> Tensor:
    """θ², with finite derivatives on all of [0, π/2]. Pass a sin²θ that is exact near 0 and a cos θ exact near π/2."""
    return sin_squared * _angle_over_sine(sin_squared, cos).square()


def chord_and_cosine(root_p: Tensor, root_t: Tensor) -> tuple[Tensor, Tensor]:
    """The squared chord and cos θ between the square roots of two distributions `(N, C, *)`."""
    return (root_p - root_t).square().sum(1), (root_p * root_t).sum(1)


def squared_angle_over(chord_squared: Tensor, cos: Tensor) -> Tensor:
    """θ², from the chord, which is exact for near points, and the cosine, which is exact for far ones."""
    return squared_angle(chord_squared * (1 - chord_squared / 4), cos)


def towards_target(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """sin²θ and cos θ between √p and √t, and the gradient of 2 cos θ in the logits."""
    root_p = exp_in_place(logits.log_softmax(1), 0.5)
    # On the zeros that fill a mixup target, torch's own sqrt is several times as slow as this.
    root_t = target.rsqrt().reciprocal_()
    cos = (root_p * root_t).sum(1)
    # The part of √t that is tangent to the sphere at √p. Its length is sin θ.
    tangent = root_t.addcmul_(root_p, cos.unsqueeze(1), value=-1)
    return sum_of_squares(tangent), cos, tangent.mul_(root_p)


@dataclass(frozen=True)
class FisherRao(Profile):
    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        sin_squared, cos = -torch.expm1(log_p), (0.5 * log_p).exp()
        ratio = _angle_over_sine(sin_squared, cos)
        return sin_squared * ratio * ratio, cos * ratio

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return squared_angle_over(*chord_and_cosine((0.5 * logits.log_softmax(1)).exp(), target.sqrt()))

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        sin_squared, cos, direction = towards_target(logits, target)
        ratio = _angle_over_sine(sin_squared, cos)
        return Slope(sin_squared * ratio * ratio, direction, -ratio)
