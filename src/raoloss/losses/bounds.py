"""What a loss guarantees under uniform label noise, how fast it learns, and what its probabilities mean.

Everything follows from a profile's `terms`, so a registered profile gets all of it. `loss` is a module, or a name
with its `options`.
"""

import math
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.geometry.arrays import Array, as_distributions, as_tensor, as_transition, in_float64
from raoloss.losses.brier import Brier
from raoloss.losses.kernel import Kernel, Profile
from raoloss.losses.mixtures import Mixture, NormalizedCrossEntropy
from raoloss.losses.modules import Loss
from raoloss.losses.registry import get_loss

_TINY = torch.finfo(torch.float64).tiny


class NoiseBounds(NamedTuple):
    """In units of the loss, with f* the best model for clean labels and f̂ the best for noisy ones."""

    A: float
    """On noisy labels, the risk of f* exceeds that of f̂ by at most A."""
    B: float
    """On clean labels, the risk of f̂ exceeds that of f* by at most −B."""


def noise_bounds(loss: str | Loss, /, n_classes: int, noise_rate: float, **options: Any) -> NoiseBounds:
    """How much uniform label noise can hurt a loss, at worst.

    With D the spread of `label_sum`, A = ηD / (K − 1) and B = −ηD / (K − 1 − ηK).

    Args:
        loss: A name, or a module without class weights or smoothing.
        n_classes: K.
        noise_rate: η, the share of labels that are replaced by one of the other classes. It is below (K − 1)/K.
        **options: The options of a loss that is given by name.

    Returns:
        The two bounds, in units of the loss. They are infinite for an unbounded loss.

    Examples:
        >>> [round(bound, 4) for bound in noise_bounds("fisher-rao", 10, 0.3)]
        [0.2202, -0.3303]

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, Proposition 3.
    """
    low, high = label_sum_range(loss, n_classes, **options)
    margin = _margin(n_classes, noise_rate)
    if noise_rate == 0 or math.isclose(low, high, rel_tol=1e-14):
        return NoiseBounds(0.0, 0.0)
    bound = noise_rate * (high - low) / (n_classes - 1)
    return NoiseBounds(bound, -bound / margin)


def label_sum(loss: str | Loss, /, p: Array, **options: Any) -> Array:
    """Σ_y L(y, p). A loss for which this is constant is immune to uniform noise.

    `loss` and `options` are as in `noise_bounds`.

    Args:
        p: Distributions, `(..., K)`.

    Returns:
        The sums, `(...)`, as the same kind of array.
    """
    kernel = _kernel(loss, options)
    (p,), restore = as_distributions(p=p)
    if isinstance(kernel, Profile):
        return restore(kernel.terms(p.log())[0].sum(-1))
    logits = p.log().reshape(-1, p.shape[-1])
    each_label = torch.arange(p.shape[-1], device=p.device)[:, None].expand(-1, len(logits))
    return restore(torch.stack([kernel.hard(logits, label) for label in each_label]).sum(0).reshape(p.shape[:-1]))


def label_sum_range(loss: str | Loss, /, n_classes: int, **options: Any) -> tuple[float, float]:
    """The least and the greatest value of `label_sum` over all predictions for `n_classes` classes.

    `loss` and `options` are as in `noise_bounds`.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, Lemmas 2 and 4.
    """
    if not isinstance(n_classes, Integral) or n_classes < 2:
        raise InputError(f"the number of classes must be a whole number of at least 2, got {n_classes!r}")
    return _label_sum_range(loss, _kernel(loss, options), n_classes)


def _label_sum_range(loss: str | Loss, kernel: Kernel, n_classes: int) -> tuple[float, float]:
    if isinstance(kernel, Mixture) and isinstance(kernel.active, NormalizedCrossEntropy):  # which sums to 1
        low, high = _label_sum_range(loss, kernel.passive, n_classes)
        return kernel.alpha + kernel.beta * low, kernel.alpha + kernel.beta * high
    if isinstance(kernel, Brier):
        return n_classes - 1.0, 2.0 * (n_classes - 1)
    profile = _as_profile(loss, kernel)
    bends = _bends(profile)
    if bends.min() < 0 < bends.max():
        raise InputError(f"no bounds are known for the loss {loss!r}: its h(p) is neither convex nor concave")
    # A symmetric sum that is convex or concave has its extremes at the simplex's centre and at its corners.
    at_zero, at_centre, at_one = profile.terms(torch.tensor([0, 1 / n_classes, 1], dtype=torch.float64).log())[0]
    extremes = float(n_classes * at_centre), float((n_classes - 1) * at_zero + at_one)
    return min(extremes), max(extremes)


def loss_curve(loss: str | Loss, /, p: Array, **options: Any) -> tuple[Array, Array]:
    """A `Profile`'s loss h(p) and its slope |h′(p)|. The gradient on the label's logit has the size p(1 − p)|h′(p)|.

    `loss` and `options` are as in `noise_bounds`.

    Args:
        p: Probabilities of the given label, of any shape.

    Returns:
        h and |h′|, both of that shape.

    Examples:
        >>> [values.round(6) for values in loss_curve("hellinger", [0, 0.25, 1])]
        [array([2., 1., 0.]), array([inf,  2.,  1.])]

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, Table 2.
    """
    profile = _as_profile(loss, _kernel(loss, options))
    values = in_float64(as_tensor("p", p))
    if not ((values >= 0) & (values <= 1)).all():
        raise InputError(f"p must be between 0 and 1, got values from {values.min():g} to {values.max():g}")
    nearest, near = _slope(profile, values.new_tensor([_TINY, math.sqrt(_TINY)]))
    at_zero = math.inf if nearest > near * (1 + 1e-9) else nearest
    h = profile.terms(values.log())[0] + 0.0  # turns −0 into 0
    slope = torch.where(values == 0, at_zero, _slope(profile, values))
    return (h, slope) if isinstance(p, Tensor) else (h.numpy()[()], slope.numpy()[()])


def calibrated_probabilities(
    loss: str | Loss, /, p: Array, *, noise_rate: float = 0.0, transition: Array | None = None, **options: Any
) -> Array:
    """The true classes' probabilities, from the softmax of a model that has reached this loss's optimum.

    At that optimum, the given labels' probabilities are proportional to 1/|h′(p)|. A network that was stopped early is
    not there, and this can make its probabilities worse: fit a temperature on held-out rows instead. If the model
    learnt from wrong labels, give their noise too, or the result can be further from the truth than `p` is.
    `loss` and `options` are as in `noise_bounds`.

    Args:
        p: The model's softmax, `(..., K)`.
        noise_rate: The share of its labels that were uniformly wrong.
        transition: T[true, given], `(K, K)` and invertible, in place of `noise_rate`.

    Returns:
        Distributions, `(..., K)`. Negative results of removing the noise are set to 0.
    """
    kernel = _kernel(loss, options)
    (p,), restore = as_distributions(p=p)
    given = in_float64(p)
    if not isinstance(kernel, Brier):
        profile = _as_profile(loss, kernel)
        if _bends(profile).max() >= 0:
            raise InputError(f"the loss {loss!r} has no link to probabilities: its h(p) is not strictly convex")
        given = _normalised((given > 0) / _slope(profile, given))
    if transition is None:
        _margin(p.shape[-1], noise_rate)
        return restore(_normalised(given - noise_rate / (p.shape[-1] - 1)))
    if noise_rate:
        raise InputError("give noise_rate or transition, not both")
    matrix = as_transition(transition, p.shape[-1])
    if torch.linalg.matrix_rank(matrix) < len(matrix):
        raise InputError("transition must be invertible")
    return restore(_normalised(given @ in_float64(matrix).to(given).inverse()))


def _kernel(loss: str | Loss, options: dict[str, Any]) -> Kernel:
    module = get_loss(loss, **options)
    if module.weight is not None or module.label_smoothing:
        raise InputError("the theory holds for a loss without class weights or label smoothing")
    return module.kernel


def _margin(n_classes: int, noise_rate: float) -> float:
    """How much likelier the true label is than any one wrong label."""
    if not 0 <= noise_rate < (n_classes - 1) / n_classes:
        raise InputError(
            f"the noise rate must be at least 0 and below {(n_classes - 1) / n_classes:.6g} for {n_classes} classes, "
            f"where labels say nothing of the true class; got {noise_rate:g}"
        )
    return 1 - noise_rate / ((n_classes - 1) / n_classes)


def _as_profile(loss: str | Loss, kernel: Kernel) -> Profile:
    if not isinstance(kernel, Profile):
        raise InputError(f"the loss {loss!r} is not a function h of the given label's probability alone")
    return kernel


def _slope(profile: Profile, p: Tensor) -> Tensor:
    p = p.clamp_min(_TINY)
    return profile.terms(p.log())[1] / p


def _bends(profile: Profile) -> Tensor:
    """The sign of each change of |h′| along [0, 1]: −1 where h is convex, 0 where it is straight."""
    slopes = _slope(profile, torch.linspace(0, 1, 1001, dtype=torch.float64))
    return slopes.diff().sign() * ~torch.isclose(slopes[1:], slopes[:-1], rtol=1e-10, atol=0)


def _normalised(values: Tensor) -> Tensor:
    values = values.clamp_min(0)
    return values / values.sum(-1, keepdim=True)
