"""The Fisher–Rao paper's losses as modules, and the base class that documents what every loss shares."""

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
    """The base of the classification losses: a `Kernel` behind the interface of `nn.CrossEntropyLoss`.

    Call a loss as `criterion(input, target)`. In the formulas, p is the softmax of `input`, y is the target as a class
    index and t is the target as probabilities. A formula's own options are attributes, and assigning to one takes
    effect at the next call. They are constants, so a tensor that requires grad is refused.

    A subclass sets `kernel`. The class inherits from torch's because hosts such as skorch apply softmax only then.

    Args:
        weight: One weight for each class, `(C,)`.
        ignore_index: A class index whose rows have no loss and no gradient.
        reduction: `"none"`, `"sum"` or `"mean"`. For class indices, the mean divides by the sum of the counted
            targets' weights. For probabilities it divides by the number of rows.
        label_smoothing: The share of each target that is spread evenly over the classes, from 0 to 1.

    Shape:
        - `input`: logits `(C,)`, `(N, C)` or `(N, C, d1, ...)`.
        - `target`: class indices of any integer dtype, shaped like `input` without its class axis; or floating-point
          probabilities or counts, shaped like `input`.
        - The result: a scalar or, with `reduction="none"`, the shape of `input` without its class axis.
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
        options = (self.weight, self.ignore_index, self.reduction, self.label_smoothing)
        return apply_loss(self.kernel, input, target, *options)

    def _configure(self, **options: Any) -> None:
        """Build the kernel from `options`. They become attributes, and assigning to one builds it again."""
        vars(self).update(options, kernel=self._build(**options), _options=options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._options:
            self._configure(**{**self._options, name: value})
        else:
            super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={value!r}" for name in self._options if (value := getattr(self, name)) is not None)


class FisherRaoLoss(Loss):
    """A quarter of the squared Fisher–Rao distance between prediction and target.

    It is arccos²(√p_y), or arccos²(Σ√(pt)), and at most π²/4. It takes the arguments of `Loss`.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, eq. 11.
    """

    kernel = FisherRao()


class HellingerLoss(Loss):
    """The squared Hellinger distance between prediction and target.

    It is 2(1 − √p_y), or 2(1 − Σ√(pt)), and at most 2. It takes the arguments of `Loss`.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, eq. 12.
    """

    kernel = Hellinger()


class MAELoss(Loss):
    """The total variation distance, which is half the summed absolute error.

    It is 1 − p_y, or ½‖p − t‖₁, and at most 1. It takes the arguments of `Loss`.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, eq. 7.
    """

    kernel = MAE()


class BrierLoss(Loss):
    """The Brier score, which the Fisher–Rao paper calls MSE.

    It is ‖p − e_y‖², or ‖p − t‖², summed over the classes, and at most 2. It takes the arguments of `Loss`.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*.
    """

    kernel = Brier()


class CrossEntropyLoss(Loss):
    """torch's cross entropy, with this library's handling of masks and empty batches.

    It is −log p_y, or −Σ t log p. It takes the arguments of `Loss`.
    """

    kernel = CrossEntropy()


class QCrossEntropyLoss(Loss):
    """A family that runs from MAE, at q = 0, through Hellinger, at q = ½, to cross entropy, at q = 1.

    It is (1 − p_y^(1−q)) / (1 − q), or (1 − Σ t^q p^(1−q)) / (1 − q). The second form is the KL divergence at q = 1. At
    q = 0 it vanishes and is refused: use `MAELoss`. The other arguments and the shapes are those of `Loss`.

    Args:
        q: From 0 to 1; smaller is more robust. Zhang and Sabuncu's q is 1 minus this one, so their 0.7 is 0.3 here.

    References:
        Miyamoto, Meneghetti and Costa, *The Fisher–Rao Loss for Learning under Label Noise*, eq. 10.
    """

    _build = staticmethod(QCrossEntropy)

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
        self._configure(q=q)
