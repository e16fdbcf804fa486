"""The curved losses as modules. `space` is a `LabelSpace`, or a `ConfusionTracker` whose latest space they follow."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from raoloss.labelspace.kernels import CurvedQuadratic, Form, curved_cross_entropy, curved_fisher_rao
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, current_space
from raoloss.losses.kernel import Kernel
from raoloss.losses.modules import Loss


class CurvedLoss(Loss):
    """A tracker becomes a submodule, so the loss's `state_dict`, `train` and `eval` reach it."""

    def _curve(self, space: LabelSpace | ConfusionTracker, build: Callable[[LabelSpace], Kernel]) -> None:
        self.space, self._build = space, build
        self._built = (current_space(space), build(current_space(space)))

    @property
    def kernel(self) -> Kernel:  # type: ignore[override]
        space = current_space(self.space)
        if space is not self._built[0]:
            self._built = (space, self._build(space))
        return self._built[1]


class CurvedQuadraticLoss(CurvedLoss):
    """Σ g_jk |p_j − t_j| |p_k − t_k|. See `raoloss.functional.curved_quadratic_loss`."""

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
        self._curve(space, partial(CurvedQuadratic, scale=scale))


class CurvedCrossEntropyLoss(CurvedLoss):
    """Cross entropy in one of three curved forms. See `raoloss.functional.curved_cross_entropy_loss`."""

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
        self._curve(space, partial(curved_cross_entropy, form=form, strength=strength, scale=scale))


class CurvedFisherRaoLoss(CurvedLoss):
    """Fisher–Rao on the classes and their groups at once. See `raoloss.functional.curved_fisher_rao_loss`."""

    def __init__(
        self,
        space: LabelSpace | ConfusionTracker,
        *,
        group_weight: float | None = None,
        strength: float | None = None,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._curve(space, partial(curved_fisher_rao, group_weight=group_weight, strength=strength))
