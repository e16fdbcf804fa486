"""The Fisher–Rao loss: the squared angle between √p and √t on the sphere."""

from dataclasses import dataclass

import torch
from torch import Tensor

from raoloss.losses.fused import Slope
from raoloss.losses.kernel import Profile
from raoloss.losses.statistics import Needs, Statistics, Terms, exp_in_place


def _angle_terms(sin_squared: Tensor, cos: Tensor) -> tuple[Tensor, Tensor]:
    """θ², and θ/sin θ, which is half its slope in −cos θ. sin²θ must be exact near 0, and cos θ near π/2."""
    # θ/sin θ is 0/0 at θ = 0 but smooth in sin²θ, so a shift of one rounding error removes the singularity at no cost.
    sin = (sin_squared + torch.finfo(cos.dtype).eps).sqrt()
    ratio = torch.atan2(sin, cos) / sin
    return sin_squared * ratio * ratio, ratio


def chord_and_cosine(root_p: Tensor, root_t: Tensor) -> tuple[Tensor, Tensor]:
    """The squared chord and cos θ between the square roots of two distributions `(N, C, *)`."""
    return (root_p - root_t).square().sum(1), (root_p * root_t).sum(1)


def squared_angle_over(chord_squared: Tensor, cos: Tensor) -> Tensor:
    """θ², from the chord, which is exact for near points, and the cosine, which is exact for far ones."""
    return _angle_terms(chord_squared * (1 - chord_squared / 4), cos)[0]


def towards_target(logits: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """sin²θ and cos θ between √p and √t, and the gradient of 2 cos θ in the logits."""
    root_p = exp_in_place(logits.log_softmax(1), 0.5)
    # On the zeros that fill a mixup target, torch's own sqrt is several times as slow as this.
    root_t = target.rsqrt().reciprocal_()
    cos = (root_p * root_t).sum(1)
    # The part of √t that is tangent to the sphere at √p. Its length is sin θ.
    tangent = root_t.addcmul_(root_p, cos.unsqueeze(1), value=-1)
    # torch's norm needs no temporary, but is slow along any axis but the last.
    sin_squared = tangent.square().sum(1) if tangent.dim() > 2 else torch.linalg.vector_norm(tangent, dim=1) ** 2
    return sin_squared, cos, tangent.mul_(root_p)


@dataclass(frozen=True)
class FisherRao(Profile):
    def terms(self, log_p: Tensor) -> tuple[Tensor, Tensor]:
        cos = (0.5 * log_p).exp()
        value, ratio = _angle_terms(-torch.expm1(log_p), cos)
        return value, ratio * cos

    def needs(self, smoothing: float) -> Needs:
        return Needs(power=0.5, counts=True) if smoothing else Needs()

    def formula(self, row: Statistics, smoothing: float) -> Terms:
        if not smoothing:
            cos = row.p.sqrt()
            value, ratio = _angle_terms(row.miss, cos)
            return Terms(value, ratio * cos)
        own, even = row.shares(smoothing)
        from_label, root_even = (row.p * own).sqrt(), even**0.5
        cos = from_label + row.others * root_even
        value, ratio = _angle_terms(torch.rsub(cos * cos, 1).relu(), cos)
        return Terms(value, ratio * from_label, ratio * root_even)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return squared_angle_over(*chord_and_cosine((0.5 * logits.log_softmax(1)).exp(), target.sqrt()))

    def soft_slope(self, logits: Tensor, target: Tensor) -> Slope:
        sin_squared, cos, direction = towards_target(logits, target)
        value, ratio = _angle_terms(sin_squared, cos)
        return Slope(value, direction, -ratio)
