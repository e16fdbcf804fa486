"""The Fisher–Rao paper's losses as modules. `docs/losses.md` describes the arguments that they share."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from raoloss.losses.apply import apply_loss
from raoloss.losses.brier import Brier
from raoloss.losses.checks import check_options
from raoloss.losses.fisher_rao import FisherRao
from raoloss.losses.kernel import Kernel
from raoloss.losses.q_cross_entropy import MAE, CrossEntropy, Hellinger, QCrossEntropy
from raoloss.losses.tracing import script_refusal


class Loss(nn.CrossEntropyLoss):
    """A kernel behind `nn.CrossEntropyLoss`'s interface. Subclasses set `kernel`, on the class or the instance.

    It inherits from torch's class because hosts such as skorch apply softmax to predictions only then.
    """

    if TYPE_CHECKING:  # TorchScript would try to compile these types
        kernel: Kernel
        _build: Callable[..., Kernel]
        _options: Mapping[str, Any]
    _options = MappingProxyType({})

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        check_options(reduction, label_smoothing)
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        return self._loss(input, target)

    def _loss(self, input: Tensor, target: Tensor) -> Tensor:
        return self._evaluate(self.kernel, input, target)

    def _evaluate(self, kernel: Kernel, input: Tensor, target: Tensor) -> Tensor:
        return apply_loss(kernel, input, target, self.weight, self.ignore_index, self.reduction, self.label_smoothing)

    def _configure(self, build: Callable[..., Kernel], **options: Any) -> None:
        """Build the kernel from `options`. They become attributes, and assigning to one builds it again."""
        vars(self).update(options, kernel=build(**options), _build=build, _options=options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._options:
            self._configure(self._build, **{**self._options, name: value})
        else:
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name in self._options if (value := getattr(self, name)) is not None)


class FisherRaoLoss(Loss):
    """arccos²(√p_y). See `raoloss.functional.fisher_rao_loss`."""

    kernel = FisherRao()


class HellingerLoss(Loss):
    """2(1 − √p_y). See `raoloss.functional.hellinger_loss`."""

    kernel = Hellinger()


class MAELoss(Loss):
    """1 − p_y. See `raoloss.functional.mae_loss`."""

    kernel = MAE()


class BrierLoss(Loss):
    """‖p − e_y‖², the paper's MSE. See `raoloss.functional.brier_loss`."""

    kernel = Brier()


class CrossEntropyLoss(Loss):
    """−log p_y. See `raoloss.functional.cross_entropy_loss`."""

    kernel = CrossEntropy()


class QCrossEntropyLoss(Loss):
    """(1 − p_y^(1−q)) / (1 − q). See `raoloss.functional.q_cross_entropy_loss`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        *,
        q: float,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing)
        self._configure(QCrossEntropy, q=q)
