"""The curved losses as modules. `space` is a `LabelSpace`, or a `ConfusionTracker` whose latest space they follow."""

from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from raoloss.labelspace import kernels
from raoloss.labelspace.kernels import FisherRaoForm, Form
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, compiled_guard, current_space
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss
from raoloss.losses.tracing import may_keep, untraced


class CurvedLoss(Loss):
    """A tracker becomes a submodule, so the loss's `state_dict`, `train` and `eval` reach it."""

    if TYPE_CHECKING:  # TorchScript would try to compile these types
        space: LabelSpace | ConfusionTracker
        _built: tuple[LabelSpace, Kernel]
        _forms: kernels.Forms

    def _configure(self, **options: Any) -> None:
        """`_build` takes the space before the options, and is called again whenever the space has changed."""
        space = current_space(self.space)
        built = (space, untraced(self._build, space, **options))
        vars(self).update(options, _built=built, _options=options)
        if "form" in options:  # the attribute shows the form's default
            name, value = kernels.form_option(self._forms, **options)
            vars(self)[name] = value

    @property
    @torch.jit.unused
    def kernel(self) -> Kernel:  # type: ignore[override]
        space = current_space(self.space)
        if space is self._built[0]:
            return self._built[1]
        kernel = untraced(self._build, space, **self._options)
        if may_keep():
            self._built = (space, kernel)
        return kernel

    def _loss(self, input: Tensor, target: Tensor) -> Tensor:
        return super()._loss(input, target) + compiled_guard(self.space)


class CurvedQuadraticLoss(CurvedLoss):
    """The curved quadratic error, Σ g_jk |p_j − t_j| |p_k − t_k|, where g is `space.metric(scale)`.

    The other arguments and the shapes are those of `Loss`.

    Args:
        space: A `LabelSpace` of the logits' classes, or a `ConfusionTracker`, whose latest space is used.
        scale: The paper's A. Without one, the loss is Brier's in a flat space.

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, eqs. 4 and 6.
    """

    _build = staticmethod(kernels.CurvedQuadratic)

    def __init__(
        self,
        space: LabelSpace | ConfusionTracker,
        scale: float | None = None,
        *,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.space = space
        self._configure(scale=scale)


class CurvedCrossEntropyLoss(CurvedLoss):
    """Cross entropy that charges less for confusing alike classes. M is `space.mixing(strength)`.

    Where a mixed probability falls below e⁻⁴⁴ in float32, the value is an upper bound, which keeps the gradient of a
    confident mistake. The other arguments and the shapes are those of `Loss`.

    Args:
        space: A `LabelSpace` of the logits' classes, or a `ConfusionTracker`, whose latest space is used.
        form: The formula.

            - `"proper"`: KL(tM ‖ pM). Its optimum is the true probabilities.
            - `"similarity"`: −log Σ_j p_j M_yj / M_yy. Similar classes earn partial credit.
            - `"paper"`: −log Σ_j g_yj p_j, with g from `space.metric(scale)`. This is eq. 7 as printed, in which
              *dissimilar* classes earn the most credit.
        strength: The most of a label's weight that M gives to other classes, from 0 to below 0.5. By default it is 0.15
            in the proper form and 0.45 in the similarity form.
        scale: The paper's A, below 1, for the paper's form alone.

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, eq. 7.
    """

    _build = staticmethod(kernels.curved_cross_entropy)
    _forms = kernels.CROSS_ENTROPY_FORMS

    def __init__(
        self,
        space: LabelSpace | ConfusionTracker,
        form: Form = "proper",
        *,
        strength: float | None = None,
        scale: float | None = None,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.space = space
        self._configure(form=form, strength=strength, scale=scale)


class CurvedFisherRaoLoss(CurvedLoss):
    """The Fisher–Rao loss, charging less for confusing alike classes. In a flat space it is `FisherRaoLoss`.

    The other arguments and the shapes are those of `Loss`.

    Args:
        space: A `LabelSpace` of the logits' classes, or a `ConfusionTracker`, whose latest space is used.
        form: The formula.

            - `"groups"`: arccos²((1 − w)·Σ√(p·t) + w·Σ√(pG·tG)), where G is `space.grouping()`. This is the loss
              of a label that, a share w of the time, names only its group.
            - `"mixed"`: arccos²(Σ√(pM·tM)), where M is `space.mixing(strength)`. It suits linear models, and
              slows networks badly.
        group_weight: w, from 0 to below 1, and 0.4 by default. It belongs to the first form.
        strength: From 0 to below 0.5, and 0.45 by default. It belongs to the second form.

    References:
        It joins the loss of Miyamoto, Meneghetti and Costa with the label space of Sheehan, Day and Liò.
    """

    _build = staticmethod(kernels.curved_fisher_rao)
    _forms = kernels.FISHER_RAO_FORMS

    def __init__(
        self,
        space: LabelSpace | ConfusionTracker,
        form: FisherRaoForm = "groups",
        *,
        group_weight: float | None = None,
        strength: float | None = None,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self.space = space
        self._configure(form=form, group_weight=group_weight, strength=strength)
