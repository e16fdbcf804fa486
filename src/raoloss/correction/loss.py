"""`SelfCorrectingLoss`: cross entropy against each row's posterior over its true class."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from raoloss.correction.correctors import RowCorrector, StreamCorrector
from raoloss.correction.rows import as_rows
from raoloss.errors import InputError
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, current_space
from raoloss.losses.apply import apply_loss, reduce_rows
from raoloss.losses.autocast import without_autocast
from raoloss.losses.checks import check_options, check_shapes, explain_target_range
from raoloss.losses.fused import takes_blocks, widened
from raoloss.losses.q_cross_entropy import CrossEntropy
from raoloss.losses.targets import as_indices, seen_within
from raoloss.losses.tracing import is_recomputing, may_be_checkpointed, outside_checkpoint, script_refusal, untraced

if TYPE_CHECKING:
    from raoloss.correction.audit import TrainingAudit


class SelfCorrectingLoss(nn.Module):
    """Cross entropy that replaces wrong labels as the network learns, and afterwards lists them.

    A row with the label y gets the target q ∝ mᵃ · T[:, y], which is then smoothed. m is the mean of the row's
    predictions, T is the transition matrix of the surest rows, and a grows as the network is measured to memorise.
    Call it as `criterion(input, target, rows)`. After `eval()` or under `no_grad` it is plain cross entropy, and learns
    nothing. `weight`, `ignore_index` and `reduction` are those of `Loss`; a row weighs what its given label does.

    Args:
        n_rows: The length of the training set. With None there is no memory of rows, as suits tokens and pixels.
        n_classes: The number of logits a row.
        space: A `LabelSpace`, or a `ConfusionTracker` that you update. Errors are expected on similar classes, as far
            as the errors seen bear that out.
        label_smoothing: By default it is 0.3, on which the method relies. Without `n_rows` it is 0, as smoothing can
            keep a small foreground from being found.

    Shape:
        - `input`: logits `(N, C)`. Without `n_rows` they may be `(N, C, d1, ...)`.
        - `target`: class indices, shaped like `input` without its class axis.
        - `rows`: `(N,)`, each row's position in the training set, from `with_rows`. Without `n_rows` there are none.

    Examples:
        >>> criterion = SelfCorrectingLoss(n_rows=100, n_classes=2)
        >>> criterion(torch.zeros(2, 2), torch.tensor([0, 1]), rows=torch.tensor([17, 4]))
        tensor(0.9902)

    References:
        The memory of each row's predictions follows Liu et al., *Early-Learning Regularization Prevents Memorization
        of Noisy Labels*, NeurIPS 2020. The anchor points follow Patrini et al., as cited for `ForwardCorrectedLoss`.
    """

    def __init__(
        self,
        n_rows: int | None,
        n_classes: int,
        space: LabelSpace | ConfusionTracker | None = None,
        *,
        weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float | None = None,
    ) -> None:
        super().__init__()
        if label_smoothing is None:
            label_smoothing = 0.0 if n_rows is None else 0.3
        _check_options(reduction, label_smoothing)
        _check_sizes(n_rows, n_classes, space)
        self.n_rows = None if n_rows is None else int(n_rows)
        self.n_classes, self.space = int(n_classes), space
        self.ignore_index, self.reduction, self.label_smoothing = ignore_index, reduction, label_smoothing
        self.register_buffer("weight", weight)
        sizes = (self.n_classes, space is not None)
        with torch.device("cpu"):
            self._corrector = StreamCorrector(*sizes) if self.n_rows is None else RowCorrector(self.n_rows, *sizes)

    if TYPE_CHECKING:
        weight: Tensor | None

    def forward(self, input: Tensor, target: Tensor, rows: Tensor | None = None) -> Tensor:
        """The loss of one batch."""
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        # The memory's shapes depend on the data, so a compiled step leaves its graph here.
        call = torch.compiler.disable(self._loss) if torch.compiler.is_compiling() else self._loss
        return call(input, target, rows)

    def audit(self, classes: Sequence[Any] | None = None) -> "TrainingAudit":
        """Which labels are probably wrong. It does not change the criterion, so it may be called during training.

        Args:
            classes: The names of the logits' columns. By default they are those of `space`, or the columns' numbers.

        Returns:
            A `LabelAudit` with an entry for each row number, and with `memorising_since`.
        """
        from raoloss.correction.audit import audit_training

        space = None if self.space is None else current_space(self.space)
        return audit_training(self._with_rows("audit"), classes, space)

    def forget(self, rows: Any) -> None:
        """Start afresh with the row numbers `rows`, `(n,)`, so that they may come with other labels."""
        corrector = self._with_rows("forget")
        corrector.forget(as_rows(rows, len(corrector.visits)))

    def get_extra_state(self) -> Tensor:
        return self._corrector.packed()

    def set_extra_state(self, state: Tensor) -> None:
        self._corrector.unpack(state)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("n_rows", "n_classes") and name in vars(self):
            raise InputError(f"{name} sets the size of the criterion's memory, so it cannot change: make a new one")
        super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return f"n_rows={self.n_rows}, n_classes={self.n_classes}, label_smoothing={self.label_smoothing}"

    def _loss(self, input: Tensor, target: Tensor, rows: Any) -> Tensor:
        self._check_batch(input, target)
        # A reentrant checkpoint's first run has no gradients either, so it is the second that corrects and learns.
        if not self.training or not torch.is_grad_enabled():
            return apply_loss(CrossEntropy(), input, target, self.weight, self.ignore_index, self.reduction)
        rows = self._checked_rows(rows, input)
        checkpointed = may_be_checkpointed()
        learns = not (checkpointed and is_recomputing())
        # The first run's targets must be kept: a checkpoint would make them again from a later memory.
        with without_autocast(input) as autocast_dtype, outside_checkpoint(checkpointed):
            logits, smoothing = widened(input), self.label_smoothing
            batch = (logits.detach(), target, rows, learns)
            targets, weights, shares = untraced(self._prepare, *batch) if checkpointed else self._prepare(*batch)
            # Smoothing shortens the gradient by this factor. Undoing that lets a learning rate carry over.
            losses = self._row_losses(logits, targets, smoothing) * (weights / (1 - smoothing))
            loss = reduce_rows(losses, self.reduction, shares)
        return loss if autocast_dtype else loss.to(input.dtype)

    def _row_losses(self, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        """A method of its own, so that the benchmarks can try another loss on the same targets."""
        if not takes_blocks(logits) and seen_within(logits, -1e30, 1e30):
            # On a small batch with no mask or overflow to allow for, torch's own is the quicker.
            return nn.functional.cross_entropy(logits, targets, reduction="none", label_smoothing=smoothing)
        return apply_loss(CrossEntropy(), logits, targets, reduction="none", label_smoothing=smoothing)

    def _prepare(self, logits: Tensor, target: Tensor, rows: Any, learns: bool) -> tuple[Tensor, Tensor, Tensor]:
        """The targets `(N, C, *)`, and each row's weight `(N, *)` in the sum and in the mean's divisor."""
        labels, counted = as_indices(target.flatten(), self.n_classes, self.ignore_index)
        flat = logits.movedim(1, -1).flatten(0, -2)
        if counted is not None:
            explain_target_range(labels, self.n_classes, self.ignore_index)
            flat = flat.where(counted.unsqueeze(1), -torch.inf)
        # p is NaN in an ignored row, and after an overflow, which must reach the gradient scaler but not the memory.
        p = flat.softmax(1)
        shares = p.new_ones(labels.shape) if self.weight is None else self.weight.to(p)[labels]
        weights = shares = shares if counted is None else shares * counted
        corrector = self._corrector
        if isinstance(corrector, RowCorrector):
            if learns:
                corrector.observe(p, labels, rows)
            p = corrector.beliefs[rows].to(p)
            weights = shares * torch.from_numpy(~corrector.memorisation.resting[rows]).to(p.device)
        elif learns:
            corrector.observe(p, labels)
        targets = corrector.targets(p, labels)
        if not seen_within(flat, torch.finfo(flat.dtype).min, torch.finfo(flat.dtype).max):
            # A masked class is absent, whatever was believed of it. A row of zeros is padding.
            targets.nan_to_num_(1.0).mul_(flat != -torch.inf)
        if learns and corrector.is_due:
            with torch.device("cpu"):  # the memory stays there, whatever the default device
                corrector.fit(None if self.space is None else current_space(self.space).similarity)
        targets = targets.view(*target.shape, self.n_classes).movedim(-1, 1)
        return targets, weights.view(target.shape), shares.view(target.shape)

    def _check_batch(self, input: Tensor, target: Tensor) -> None:
        _check_options(self.reduction, self.label_smoothing)
        if target.is_floating_point():
            raise InputError(f"target must be class indices, the labels to correct, got {target.dtype}")
        check_shapes(input, target, self.weight, self.ignore_index)
        if input.dim() < 2 or input.shape[1] != self.n_classes:
            raise InputError(f"input must have n_classes = {self.n_classes} on axis 1, got shape {tuple(input.shape)}")

    def _checked_rows(self, rows: Any, input: Tensor) -> np.ndarray | None:
        if self.n_rows is None:
            if rows is not None:
                raise InputError("rows need a memory: give SelfCorrectingLoss n_rows, the length of the training set")
            return None
        if input.dim() > 2:
            raise InputError(
                f"input must have shape (N, {self.n_classes}), one label a row, got {tuple(input.shape)}. "
                f"For tokens or pixels use SelfCorrectingLoss(None, {self.n_classes}), which takes no rows"
            )
        if rows is None:
            raise InputError("training needs rows: call criterion(logits, target, rows), on with_rows(dataset)")
        rows = as_rows(rows, self.n_rows)
        if len(rows) != len(input):
            raise InputError(f"rows must have a number for each of the batch's {len(input)} rows, got {len(rows)}")
        return rows

    def _with_rows(self, method: str) -> RowCorrector:
        if not isinstance(self._corrector, RowCorrector):
            raise InputError(f"{method} needs a memory of rows, so n_rows. For tokens and pixels, use audit_labels")
        return self._corrector


def _check_options(reduction: str, label_smoothing: float) -> None:
    check_options(reduction, label_smoothing)
    if label_smoothing == 1:
        raise InputError("label_smoothing must be below 1, or nothing is left of the labels")


def _check_sizes(n_rows: Any, n_classes: Any, space: LabelSpace | ConfusionTracker | None) -> None:
    if n_rows is not None and not (isinstance(n_rows, Integral) and int(n_rows) >= 1):
        raise InputError(f"n_rows must be the length of the training set, or None, got {n_rows!r}")
    if not (isinstance(n_classes, Integral) and int(n_classes) >= 2):
        raise InputError(f"n_classes must be an integer of at least 2, got {n_classes!r}")
    if space is not None and len(current_space(space)) != n_classes:
        raise InputError(f"space must have n_classes = {n_classes} classes, got {len(current_space(space))}")
