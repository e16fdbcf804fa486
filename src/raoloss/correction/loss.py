"""`SelfCorrectingLoss`: cross entropy against each row's posterior over its true class."""

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from raoloss.correction import compiled, state
from raoloss.correction.batch import Batch, as_batch, as_labels, is_single_logit, looks_one_hot, shaped_like, weights_of
from raoloss.correction.corrector import Corrector
from raoloss.correction.rows import as_rows, check_rows, rows_of
from raoloss.errors import InputError
from raoloss.labelspace.space import LabelSpace
from raoloss.labelspace.tracker import ConfusionTracker, current_space
from raoloss.losses.apply import reduce_rows
from raoloss.losses.autocast import without_autocast
from raoloss.losses.checks import check_options
from raoloss.losses.targets import mask_level
from raoloss.losses.tracing import is_recomputing, script_refusal

_SHARPENING = 2.5  # the inverse temperature that undoes smoothing is 1 plus this many times the smoothing


class SelfCorrectingLoss(nn.Module):
    """Cross entropy that replaces wrong labels as the network learns, and afterwards lists them.

    A row with the label y gets the target q ∝ mᵃ · T[:, y], which is then smoothed. m is the mean of the row's
    predictions, T is the transition matrix of the surest rows, and a grows as the network is measured to memorise.
    Call it as `criterion(input, target, rows)`. Under `no_grad`, or after `eval()` and without rows, it learns nothing
    and gives a validation loss for noisy labels: their negative log-likelihood through T.
    `ignore_index` and `reduction` are those of `Loss`.

    Args:
        n_rows: The length of the training set. With None there is no memory of rows, as suits pixels.
        n_classes: The number of classes or of tags. For a single logit it is 1 or 2.
        space: A `LabelSpace`, or a `ConfusionTracker` that you update. Errors are expected on similar classes, as far
            as the errors seen bear that out.
        weight: A weight for each class or tag. A row weighs what its given label does.
        pos_weight: For tags or a single logit, the weight of each tag's positive labels.
        label_smoothing: By default it is up to 0.3, and less for a rare class or a model that does not memorise.
            For tags, and without `n_rows`, the default is 0.

    Shape:
        - Classes: logits `(N, C)`, and class indices `(N,)`.
        - Tokens: logits `(N, C, L)`, and class indices `(N, L)`. Without `n_rows`, any axes may follow `C`.
        - Tags: logits `(N, C)`, and 0 or 1 in the same shape. A single logit is `(N,)` or `(N, 1)`.
        - `rows`: `(N,)`, each row's position in the training set, from `with_rows`. Without `n_rows` there are none.

    Examples:
        >>> criterion = SelfCorrectingLoss(n_rows=100, n_classes=2)
        >>> criterion(torch.zeros(2, 2), torch.tensor([0, 1]), rows=torch.tensor([17, 4]))
        tensor(0.6931)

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
        pos_weight: Tensor | None = None,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float | None = None,
    ) -> None:
        super().__init__()
        _check_options(reduction, label_smoothing)
        _check_sizes(n_rows, n_classes, space)
        self.n_rows = None if n_rows is None else int(n_rows)
        self.n_classes, self.space = int(n_classes), space
        self.ignore_index, self.reduction, self.label_smoothing = ignore_index, reduction, label_smoothing
        self.register_buffer("weight", weight)
        self.register_buffer("pos_weight", pos_weight)
        self._key = compiled.register(self)
        self.reset()

    if TYPE_CHECKING:
        weight: Tensor | None
        pos_weight: Tensor | None

    def forward(self, input: Tensor, target: Tensor, rows: Tensor | None = None) -> Tensor:
        """The loss of one batch."""
        if torch.jit.is_scripting():
            raise RuntimeError(script_refusal())
        return self._loss(input, target, rows)

    @torch.compiler.disable
    def observe(self, input: Tensor, target: Tensor, rows: Tensor) -> None:
        """Judge the labels by these logits, of an unaugmented view or of a teacher. The shapes are those of a call.

        Once this has been called, the logits that are trained on no longer change the beliefs. So call it for every
        row, in each step or after each epoch. Like `targets`, it runs outside any compiled graph.
        """
        with torch.inference_mode(False), torch.no_grad(), without_autocast(input):
            batch = as_batch(input, target, self.n_classes, self.ignore_index)
            corrector, rows = self._ready(batch, rows_of(input, rows, self.n_rows, batch.has_tags))
            corrector.is_observed = True
            corrector.observe(batch, rows)
            if corrector.is_due():
                corrector.fit(self._similarity())

    @torch.compiler.disable
    def targets(self, target: Tensor, rows: Tensor) -> Tensor:
        """The smoothed targets that the rows have now, in the shape of their logits, for mixup or distillation.

        It learns nothing, so call `observe` too. A row that has not been observed has its label.
        """
        has_tags = bool(self._corrector.n_tags)
        if not self._corrector.calls:  # only the target can tell which head this is
            has_tags = has_tags or target.is_floating_point() or target.shape[1:] == (self.n_classes,)
            self._unjudged += len(target)
            if self._unjudged > 3 * self._require_memory("targets"):
                raise InputError("targets has given three epochs of labels that nothing has judged: call observe too")
        labels, ignored = as_labels(target, None if has_tags else self.n_classes, self.ignore_index)
        n_classes = 2 if has_tags else self.n_classes
        blank = labels.new_zeros((), dtype=torch.float32).expand(len(labels), n_classes, labels.shape[2])
        with torch.inference_mode(False), without_autocast(target):
            rows = rows_of(target, rows, self.n_rows, has_tags)
            corrector, rows = self._ready(Batch(blank, labels, ignored, has_tags), rows)
            sums, classes = corrector.recall(labels, ignored, rows)
            targets = self._even_share().expand_as(blank).scatter_add(1, classes, corrector.targets(sums, classes))
        targets = F.normalize(targets, 1, 1).masked_fill(ignored, 0)
        return targets[:, 1].view(target.shape) if has_tags else targets.view(len(target), n_classes, *target.shape[1:])

    def probabilities(self, input: Tensor) -> Tensor:
        """The probabilities of the true classes or tags, from the network's logits, with the smoothing undone."""
        logits = input.to(torch.promote_types(input.dtype, torch.float32))
        logits = logits * self._inverse_temperature().to(input.device)
        return logits.sigmoid() if self._corrector.n_tags or is_single_logit(input) else logits.softmax(1)

    def audit(self, classes: Sequence[Any] | None = None) -> Any:
        """Which labels are probably wrong. It does not change the criterion, so it may be called during training.

        Args:
            classes: The names of the logits' columns. By default they are those of `space`, or the columns' numbers.

        Returns:
            A `LabelAudit` with an entry for each row number, and with `memorising_since`. For tokens or several tags
                it is a `ShapedAudit`.
        """
        from raoloss.correction.audit import audit_training

        self._require_memory("audit")
        if classes is None and self.space is not None:
            classes = list(current_space(self.space).classes)
        return audit_training(self._corrector, classes, self._similarity(), self.ignore_index)

    def forget(self, rows: Any) -> None:
        """Start afresh with the row numbers `rows`, `(n,)`, so that they may come with other labels."""
        rows, entries = as_rows(rows), self._corrector.memory.entries
        check_rows(rows, self._require_memory("forget"))
        entries[rows.to(entries.device)] = 0

    def reset(self) -> None:
        """Forget everything, as is needed before training another network."""
        n_tags, self._unjudged = int(self.n_classes == 1), 0
        self._corrector = Corrector(self.n_rows, self.n_classes + n_tags, n_tags, self.space is not None)

    def get_extra_state(self) -> Tensor:
        return state.packed(self._corrector)

    def set_extra_state(self, packed: Tensor) -> None:
        self._corrector = state.unpacked(packed, self.n_rows, self.n_classes, self._similarity())

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        super().__setstate__(attributes)
        self._key = compiled.register(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("n_rows", "n_classes") and name in vars(self):
            raise InputError(f"{name} sets the size of the criterion's memory, so it cannot change: make a new one")
        super().__setattr__(name, value)

    def extra_repr(self) -> str:
        return f"n_rows={self.n_rows}, n_classes={self.n_classes}, label_smoothing={self.label_smoothing}"

    def _loss(self, input: Tensor, target: Tensor, rows: Any) -> Tensor:
        _check_options(self.reduction, self.label_smoothing)
        # Gradients and rows mean training even after `eval()`, which is easily left on after a validation.
        trains = torch.is_grad_enabled() and (self.training or (rows is not None and input.requires_grad))
        with without_autocast(input) as autocast_dtype:
            batch = as_batch(input, target, self.n_classes, self.ignore_index)
            weights, shares = weights_of(batch, self.weight, self.pos_weight)
            if trains:
                rows = (
                    None if rows is None and self.n_rows is None else rows_of(input, rows, self.n_rows, batch.has_tags)
                )
                loss = self._training_loss(batch, rows, weights, shares)
            else:
                loss = reduce_rows(self._validation_losses(batch) * weights[:, 0], self.reduction, shares)
        loss = shaped_like(loss, target, batch.has_tags) if self.reduction == "none" else loss
        return loss if autocast_dtype else loss.to(input.dtype)

    def _training_loss(self, batch: Batch, rows: Tensor | None, weights: Tensor, shares: Tensor) -> Tensor:
        is_dense = rows is not None if self.label_smoothing is None else self.label_smoothing > 0
        detached = batch._replace(log_p=batch.log_p.detach())
        if torch.compiler.is_compiling():
            classes, targets = compiled.corrected(self._key, *detached, rows, is_dense)
        else:
            classes, targets = self._corrected(detached, rows, is_dense)
        log_p = batch.log_p if is_dense else batch.log_p.gather(1, classes)
        log_p = F.threshold(log_p, mask_level(log_p), 0)  # a masked class is absent
        # The divisor goes into the targets, and not after the sum, which spares the backward pass its own launches.
        divisor = shares.sum(dtype=log_p.dtype).neg_().clamp_max_(-1e-30) if self.reduction == "mean" else -1
        targets = targets.mul_(weights / divisor)
        return (targets * log_p).sum(1) if self.reduction == "none" else targets.flatten() @ log_p.flatten()

    def _corrected(self, batch: Batch, rows: Tensor | None, is_dense: bool) -> tuple[Tensor, Tensor]:
        """The shortlists, and the targets over them or over all classes. A row that rests has targets of 0."""
        if is_recomputing():
            raise InputError("the criterion's memory changes at each call: compute the loss outside the checkpoint")
        corrector, rows = self._ready(batch, rows)
        if rows is None:
            sums, classes = corrector.observe_sample(batch)
            targets = corrector.posterior(sums, classes)
        else:
            if corrector.is_observed:
                sums, classes = corrector.recall(batch.labels, batch.ignored, rows)
            else:
                sums, classes = corrector.observe(batch, rows)
            targets = corrector.targets(sums, classes) * corrector.fisher_rao_factors(batch.log_p, classes)
        if is_dense:
            targets = self._even_share().to(targets).expand_as(batch.log_p).scatter_add(1, classes, targets)
        if rows is not None:
            targets.mul_(corrector.trial.trains.index_select(0, rows)[:, None, None])
        if corrector.is_due():
            corrector.fit(self._similarity())
        return classes, targets.to(batch.log_p)

    def _validation_losses(self, batch: Batch) -> Tensor:
        """−log Σ p · T[:, label]. Plain cross entropy would rise as the network stops predicting the wrong labels."""
        log_p, labels, _, has_tags = batch
        if self._corrector.n_tags != has_tags * log_p.shape[2]:  # nothing has been learnt of this head
            return -log_p.gather(1, labels)[:, 0]
        noise, classes = self._corrector.noise, torch.arange(log_p.shape[1], device=log_p.device)[:, None]
        likelihood = noise.lookup(noise.likelihood.to(log_p), labels, classes)
        log_p = (log_p * self._inverse_temperature().to(log_p)).log_softmax(1)
        return -(log_p + likelihood.log()).logsumexp(1)

    def _ready(self, batch: Batch, rows: Any) -> tuple[Corrector, Any]:
        """The corrector, made for this head and moved to its device, and the rows on that device too."""
        _, n_classes, n_positions = batch.log_p.shape
        if (n_tags := batch.has_tags * n_positions) != self._corrector.n_tags:
            if self._corrector.calls or self.space is not None:
                raise InputError("a criterion serves one head: with a space or class indices, it cannot have tags")
            if self.pos_weight is None and looks_one_hot(batch):
                raise InputError(
                    "target looks one-hot: pass class indices. If these are tags, say so with pos_weight=torch.ones(C)"
                )
            self._corrector = Corrector(self.n_rows, n_classes, n_tags)
        self._corrector.move(batch.labels.device)
        if rows is not None:
            check_rows(rows, len(self._corrector.memory.entries))
            rows = rows.to(batch.labels.device, non_blocking=rows.is_cpu)
        return self._corrector, rows

    def _require_memory(self, purpose: str) -> int:
        if self.n_rows is None:
            raise InputError(f"{purpose} needs n_rows, the length of the training set. For pixels, use audit_labels")
        return self.n_rows

    def _even_share(self) -> Tensor:
        """What smoothing adds to each class, beside a posterior that sums to 1. So a learning rate carries over."""
        corrector, smoothing = self._corrector, self.label_smoothing
        if smoothing is None:
            return corrector.even_share
        return torch.full_like(corrector.even_share, smoothing / (1 - smoothing) / corrector.n_classes)

    def _inverse_temperature(self) -> Tensor:
        corrector = self._corrector
        added = self._even_share() * corrector.n_classes
        # Until the correction is strict, some noise stays in the targets, and flattens them as smoothing does.
        left_in = (1 - corrector.strictness) * (1 - corrector.noise.overlap.mean())
        return 1 + _SHARPENING * (1 + left_in) * added / (1 + added)

    def _similarity(self) -> Tensor | None:
        return None if self.space is None else current_space(self.space).similarity


def _check_options(reduction: str, label_smoothing: float | None) -> None:
    check_options(reduction, label_smoothing or 0)
    if label_smoothing == 1:
        raise InputError("label_smoothing must be below 1, or nothing is left of the labels")


def _check_sizes(n_rows: Any, n_classes: Any, space: LabelSpace | ConfusionTracker | None) -> None:
    if n_rows is not None and not (isinstance(n_rows, Integral) and int(n_rows) >= 1):
        raise InputError(f"n_rows must be the length of the training set, or None, got {n_rows!r}")
    if not (isinstance(n_classes, Integral) and int(n_classes) >= 1):
        raise InputError(f"n_classes must be the number of classes or of tags, got {n_classes!r}")
    if space is not None and len(current_space(space)) != n_classes:
        raise InputError(f"space must have n_classes = {n_classes} classes, got {len(current_space(space))}")
