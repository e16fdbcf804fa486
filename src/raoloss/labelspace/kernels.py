"""The curved losses, row by row. Inside a kernel the classes are moved last, where a matrix product wants them."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError
from raoloss.labelspace.space import DEFAULT_STRENGTH, GENTLE_STRENGTH, LabelSpace, check_share, squared_distance
from raoloss.losses.fisher_rao import chord_and_cosine, squared_angle_over
from raoloss.losses.kernel import Kernel, one_hot, pick
from raoloss.losses.targets import one_if_zero
from raoloss.losses.tracing import may_keep, untraced

Form = Literal["proper", "similarity", "paper"]
FisherRaoForm = Literal["groups", "mixed"]

# Each form's one option, and its default, from `python -m benchmarks curved-losses defaults`. A larger group weight,
# or the mixed form, costs a network several points on clean labels.
Forms = dict[str, tuple[str, float | None]]
FISHER_RAO_FORMS: Forms = {"groups": ("group_weight", 0.4), "mixed": ("strength", DEFAULT_STRENGTH)}
CROSS_ENTROPY_FORMS: Forms = {
    "proper": ("strength", GENTLE_STRENGTH),
    "similarity": ("strength", DEFAULT_STRENGTH),
    "paper": ("scale", None),
}


def form_option(forms: Forms, form: str, **given: float | None) -> tuple[str, float]:
    """The name and the value of the option that this form takes. Another form's option is refused."""
    if form not in forms:
        raise InputError(f"form must be one of {', '.join(forms)}, got {form!r}")
    name, default = forms[form]
    for other, (option, _) in forms.items():
        if option != name and given[option] is not None:
            raise InputError(f"{option} belongs to form={other!r}; form={form!r} takes {name}")
    if (value := default if given[name] is None else given[name]) is None:
        raise InputError(f"form={form!r} needs a {name}")
    return name, value


class _ClassMatrix:
    """A K × K constant, converted once for each device and dtype that it meets."""

    def __init__(self, matrix: Tensor) -> None:
        self._matrix = matrix
        self._copies = {(matrix.device, torch.float32): matrix.float()}

    def like(self, logits: Tensor) -> Tensor:
        if logits.shape[1] != len(self._matrix):
            raise InputError(
                f"input must have the label space's {len(self._matrix)} classes on axis 1, "
                f"got shape {tuple(logits.shape)}"
            )
        key = (logits.device, logits.dtype)
        if key in self._copies:
            return self._copies[key]
        copy = untraced(self._matrix.to, *key)
        if may_keep():
            self._copies[key] = copy
        return copy

    def rows(self, logits: Tensor, target: Tensor) -> Tensor:
        """Each target's row, `(N, C, *)`."""
        return F.embedding(target, self.like(logits)).movedim(-1, 1)

    def after(self, values: Tensor) -> Tensor:
        """Each row of `values` `(N, C, *)` times the matrix."""
        return (values.movedim(1, -1) @ self.like(values)).movedim(-1, 1)


def _floor(values: Tensor) -> float:
    """The least probability whose logarithm has a finite second derivative: e⁻⁴⁴ in float32."""
    return torch.finfo(values.dtype).tiny ** 0.5


def _log_or(values: Tensor, lower_bound: Tensor) -> Tensor:
    """log(values), or a bound on it where they underflow, so that a confident mistake keeps its gradient."""
    floor = _floor(values)
    return torch.where(values > floor, (values + torch.finfo(values.dtype).tiny).log(), lower_bound)


def _log_of_target(target: Tensor) -> Tensor:
    """Finite at 0, where it is multiplied by 0."""
    return target.clamp_min(torch.finfo(target.dtype).tiny).log()


class CurvedQuadratic(Kernel):
    """Eq. 4 between the prediction and the label."""

    def __init__(self, space: LabelSpace, scale: float | None = None) -> None:
        self._metric = _ClassMatrix(space.metric(scale))

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.soft(logits, one_hot(target, logits))

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        return squared_distance((logits.softmax(1) - target).movedim(1, -1), self._metric.like(logits))


class CurvedFisherRao(Kernel):
    """The Fisher–Rao loss between ((1 − w)·p, w·pM) and ((1 − w)·t, w·tM), for M = `blur` and w = `weight`."""

    def __init__(self, blur: Tensor, weight: float) -> None:
        self._blur, self._roots, self._weight = _ClassMatrix(blur), _ClassMatrix(blur.sqrt()), weight

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        log_root = 0.5 * pick(log_p, target)
        return self._joined((-2 * log_root.expm1(), log_root.exp()), log_p.exp(), self._roots.rows(logits, target))

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        root_p = (0.5 * logits.log_softmax(1)).exp()
        return self._joined(chord_and_cosine(root_p, target.sqrt()), root_p.square(), self._blur.after(target).sqrt())

    def _joined(self, sharp: tuple[Tensor, Tensor], p: Tensor, blurred_root_t: Tensor) -> Tensor:
        blurred = chord_and_cosine((self._blur.after(p) + _floor(p)).sqrt(), blurred_root_t)
        return squared_angle_over(*(one.lerp(other, self._weight) for one, other in zip(sharp, blurred, strict=True)))


def curved_fisher_rao(
    space: LabelSpace, form: FisherRaoForm = "groups", group_weight: float | None = None, strength: float | None = None
) -> Kernel:
    """The kernel of one of the two forms: the classes beside their groups, or the mixed classes alone."""
    _, value = form_option(FISHER_RAO_FORMS, form, group_weight=group_weight, strength=strength)
    if form == "mixed":
        return CurvedFisherRao(space.mixing(value), 1.0)
    check_share("group_weight", value, 1)
    return CurvedFisherRao(space.grouping(), value)


class ProperCrossEntropy(Kernel):
    """KL(tM ‖ pM), plus the entropy of t as in torch's cross entropy. It is least at p = t."""

    def __init__(self, space: LabelSpace, strength: float) -> None:
        self._mixing = _ClassMatrix(space.mixing(strength))

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        label = self._mixing.rows(logits, target)
        log_label = _log_of_target(label)
        # (pM)_j is at least p_y M_yj.
        log_mixed = _log_or(self._mixing.after(log_p.exp()), log_label + pick(log_p, target).unsqueeze(1))
        return (label * (log_label - log_mixed)).sum(1)

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        label = self._mixing.after(target)
        log_label, log_target = _log_of_target(label), _log_of_target(target)
        # (pM)_j is at least p_j M_jj, and at least (tM)_j times the smallest p_k / t_k.
        own = log_p + self._mixing.like(logits).diagonal().log().view(-1, *[1] * (logits.dim() - 2))
        shared = log_label + torch.where(target > 0, log_p - log_target, 0.0).amin(1, keepdim=True)
        log_mixed = _log_or(self._mixing.after(log_p.exp()), torch.maximum(own, shared))
        return (label * (log_label - log_mixed) - target * log_target).sum(1)

    def weighted_soft(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        weighted = target * weight
        total = weighted.sum(1, keepdim=True)
        return total.squeeze(1) * self.soft(logits, weighted / one_if_zero(total))


def credited_cross_entropy(logits: Tensor, log_credit: Tensor) -> Tensor:
    """−log Σ_j credit_j p_j: each class counts as the right one to the extent of its credit `(N, C, *)`."""
    log_credited = logits.log_softmax(1) + log_credit
    # logsumexp, but with a gradient that is exact however confident the logits are.
    largest = log_credited.detach().max(1).indices
    return pick(log_credited.log_softmax(1), largest) - pick(log_credited, largest)


class CreditCrossEntropy(Kernel):
    """Eq. 7, for any `credit[label, predicted]` with 1 on the diagonal and less off it."""

    def __init__(self, credit: Tensor) -> None:
        self._log_credit, self._by_prediction = _ClassMatrix(credit.log()), _ClassMatrix(credit.T)

    def hard(self, logits: Tensor, target: Tensor) -> Tensor:
        return credited_cross_entropy(logits, self._log_credit.rows(logits, target))

    def soft(self, logits: Tensor, target: Tensor) -> Tensor:
        log_p = logits.log_softmax(1)
        log_credited = _log_or(self._by_prediction.after(log_p.exp()), log_p)
        return -(target * torch.where(target == 0, 0.0, log_credited)).sum(1)

    def weighted_soft(self, logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        return self.soft(logits, target * weight)


def curved_cross_entropy(
    space: LabelSpace, form: Form = "proper", strength: float | None = None, scale: float | None = None
) -> Kernel:
    """The kernel of one of the three forms. The paper's takes `scale`, and the other two `strength`."""
    _, value = form_option(CROSS_ENTROPY_FORMS, form, strength=strength, scale=scale)
    if form == "paper":
        check_share("scale", value, 1)
        return CreditCrossEntropy(space.metric(value))
    if form == "proper":
        return ProperCrossEntropy(space, value)
    mixing = space.mixing(value)
    return CreditCrossEntropy(mixing / mixing.diagonal()[:, None])
