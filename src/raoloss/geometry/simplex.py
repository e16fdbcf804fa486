"""The map p → √p puts the simplex on a sphere, where Fisher–Rao geodesics are great circles."""

import math
from typing import Literal

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.geometry.arrays import Array, as_distributions, as_tensor, check_broadcast


def fisher_rao_distance(p: Array, q: Array) -> Array:
    """2 arccos Σ√(pq), from 0 to π.

    Args:
        p: Distributions, `(..., K)`.
        q: Distributions, `(..., K)`, whose leading axes broadcast against those of `p`.

    Returns:
        The distances, `(...)`.

    Examples:
        >>> print(fisher_rao_distance([1, 0], [0, 1]).round(6))
        3.141593

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*.
    """
    (p, q), restore = as_distributions(p=p, q=q)
    return restore(_arc(_chord(p, q)))


def hellinger_distance(p: Array, q: Array) -> Array:
    """‖√p − √q‖, from 0 to √2, with the arguments, shapes and source of `fisher_rao_distance`.

    Some authors divide this by √2.
    """
    (p, q), restore = as_distributions(p=p, q=q)
    return restore(_chord(p, q))


def pairwise_distances(
    p: Array, q: Array | None = None, metric: Literal["fisher-rao", "hellinger"] = "fisher-rao"
) -> Array:
    """The distance between each row of `p` and each row of `q`. On the CPU it never holds N × M × K numbers.

    Args:
        p: Distributions, `(..., N, K)`.
        q: Distributions, `(..., M, K)`. By default they are `p`.
        metric: Which distance.

    Returns:
        The distances, `(..., N, M)`.
    """
    if metric not in ("fisher-rao", "hellinger"):
        raise InputError(f"metric must be 'fisher-rao' or 'hellinger', got {metric!r}")
    (p, q), restore = as_distributions(p=p, q=p if q is None else q)
    if min(p.dim(), q.dim()) < 2:
        raise InputError(f"p and q must have a row a distribution, got shapes {tuple(p.shape)} and {tuple(q.shape)}")
    check_broadcast(p=p.shape[:-2], q=q.shape[:-2])
    # The matrix-product mode is off by 1e-3 between near neighbours.
    chords = torch.cdist(_root(p), _root(q), compute_mode="donot_use_mm_for_euclid_dist")
    return restore(chords if metric == "hellinger" else _arc(chords))


def fisher_information(p: Array) -> Array:
    """δ_ij / p_i + 1 / p_K: the Fisher metric in the first K − 1 probabilities.

    Args:
        p: Distributions, `(..., K)`.

    Returns:
        The matrices, `(..., K−1, K−1)`, which are infinite where a probability is 0.
    """
    (p,), restore = as_distributions(p=p)
    return restore(torch.diag_embed(1 / p[..., :-1]) + 1 / p[..., -1:, None])


def to_sphere(p: Array) -> Array:
    """2√p, `(..., K)`, for distributions `p`. On this sphere of radius 2, arc lengths are Fisher–Rao distances."""
    (p,), restore = as_distributions(p=p)
    return restore(2 * _root(p))


def geodesic(p: Array, q: Array, t: Array) -> Array:
    """The distribution a share `t` of the way from `p` to `q`, along the shortest Fisher–Rao path.

    Args:
        p: Distributions, `(..., K)`.
        q: Distributions, `(..., K)`, whose leading axes broadcast against those of `p`.
        t: Shares from 0 to 1, which broadcast against the leading axes.

    Returns:
        Distributions, `(..., K)`.

    Examples:
        >>> geodesic([1, 0], [0, 1], [0, 1 / 3, 1]).round(6)
        array([[1.  , 0.  ],
               [0.75, 0.25],
               [0.  , 1.  ]])
    """
    (p, q), restore = as_distributions(p=p, q=q)
    t = as_tensor("t", t).to(p)
    if not ((t >= 0) & (t <= 1)).all():
        raise InputError(f"t must be between 0 and 1, got values from {t.min().item():g} to {t.max().item():g}")
    check_broadcast(p=p.shape[:-1], q=q.shape[:-1], t=t.shape)
    angle = _arc(_chord(p, q)) / 2

    def pull(share: Tensor) -> Tensor:  # sin(share·angle) / sin(angle)
        return (share * _sine_over_angle(share * angle) / _sine_over_angle(angle)).unsqueeze(-1)

    return restore((pull(1 - t) * _root(p) + pull(t) * _root(q)).square())


def frechet_mean(points: Array, weights: Array | None = None) -> Array:
    """The distribution with the least weighted sum of squared Fisher–Rao distances to the points.

    Args:
        points: Distributions, `(..., N, K)`.
        weights: `(..., N)`, not negative. By default they are equal.

    Returns:
        The means, `(..., K)`.
    """
    (points,), restore = as_distributions(points=points)
    if points.dim() < 2 or points.shape[-2] == 0:
        raise InputError(f"points must have shape (..., N, K) with at least one row, got {tuple(points.shape)}")
    weights = torch.ones_like(points[..., 0]) if weights is None else as_tensor("weights", weights).to(points)
    if weights.shape[-1:] != points.shape[-2:-1]:
        raise InputError(f"weights must have shape (..., {points.shape[-2]}), got {tuple(weights.shape)}")
    check_broadcast(points=points.shape[:-1], weights=weights.shape)
    if not ((weights >= 0) & weights.isfinite()).all() or not (weights.sum(-1) > 0).all():
        raise InputError("weights must be finite, not negative, and not all zero")

    roots, shares = _root(points), weights / weights.sum(-1, keepdim=True)

    def centre(pulls: Tensor) -> Tensor:
        return torch.nn.functional.normalize((pulls.unsqueeze(-2) @ roots).squeeze(-2), dim=-1)

    # The mean's root points along Σ w (θ / sin θ) √p. Iterating that shrinks the error at least threefold a step.
    eps = torch.finfo(points.dtype).eps
    mean = centre(shares)
    for _ in range(math.ceil(-math.log(eps, 3))):
        cosines = (roots @ mean.unsqueeze(-1)).squeeze(-1)
        mean = centre(shares / _sine_over_angle(cosines.clamp(max=1 - eps).acos()))
    return restore(mean.square())


def _root(p: Tensor) -> Tensor:
    """√p, whose infinite slope at 0 is replaced by 0."""
    positive = p > 0
    return torch.where(positive, p, 1.0).sqrt() * positive


def _chord(p: Tensor, q: Tensor) -> Tensor:
    """‖√p − √q‖, written so that near neighbours lose no digits."""
    check_broadcast(p=p.shape[:-1], q=q.shape[:-1])
    roots = _root(p) + _root(q)
    return torch.linalg.vector_norm((p - q) / torch.where(roots > 0, roots, 1.0), dim=-1)


def _arc(chord: Tensor) -> Tensor:
    return 4 * torch.asin(chord / 2)


def _sine_over_angle(angle: Tensor) -> Tensor:
    return torch.sinc(angle / math.pi)
