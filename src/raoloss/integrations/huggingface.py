"""Any loss in the Hugging Face `Trainer`."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.losses.apply import apply_loss
from raoloss.losses.binary import binary_loss
from raoloss.losses.modules import Loss
from raoloss.losses.registry import bare_loss, formula_of

require("transformers", "hf")

_TASKS = ("sequence", "token", "causal-lm", "multi-label")
IGNORED = -100  # the Trainer counts the labels that are not this


class TrainerLoss:
    """A `compute_loss_func` for `transformers.Trainer`: the sum over a batch, divided by the Trainer's label count.

    Args:
        loss: A name or a module. It supplies only the formula, so weights or smoothing on it are refused.
            The default is Fisher–Rao, or that of `BinaryLoss` for several labels a row.
        task: `"sequence"`, `"token"`, `"causal-lm"` or `"multi-label"`. There is no default, since a causal model whose
            labels are not shifted would quietly learn to copy its input.
        weight: `(C,)`, a weight for each class. For `"multi-label"` it weighs each label's positive rows.
        label_smoothing: As for `Loss`.
        has_decoder_inputs: Says that an encoder–decoder's batches have `decoder_input_ids`. It needs them, because the
            Trainer withholds the labels from the model.

    Shape:
        - The model's logits: `(..., C)`, with the classes last.
        - The labels: class indices `(...)` or, for `"multi-label"`, 0 and 1 in the logits' shape. −100 is skipped.
    """

    def __init__(
        self,
        loss: str | Loss | None = None,
        *,
        task: str,
        weight: Tensor | None = None,
        label_smoothing: float = 0.0,
        has_decoder_inputs: bool = False,
    ) -> None:
        if task not in _TASKS:
            raise InputError(f"task must be one of {', '.join(_TASKS)}, got {task!r}")
        if loss is None:
            loss = "cross-entropy" if task == "multi-label" else "fisher-rao"
        self.loss, self.task, self.weight, self.label_smoothing = bare_loss(loss), task, weight, label_smoothing
        self.has_decoder_inputs = has_decoder_inputs

    def __call__(self, outputs: Any, labels: Tensor | None, num_items_in_batch: Tensor | int | None = None) -> Tensor:
        logits, labels = logits_and_labels(outputs, labels)
        if self.task in ("token", "causal-lm") and isinstance(outputs, Mapping):
            self._check_decoder_inputs(outputs.get("encoder_last_hidden_state"), logits)
        if self.task == "causal-lm":  # shifting the labels, not the logits, saves a copy of them
            labels = F.pad(labels[..., 1:], (0, 1), value=IGNORED)
        weight = None if self.weight is None else self.weight.to(logits.device)
        total = (self._multi_label_sum if self.task == "multi-label" else self._class_sum)(logits, labels, weight)
        return over_count(total, labels, num_items_in_batch)

    def _check_decoder_inputs(self, encoded: Tensor | None, logits: Tensor) -> None:
        """With neither labels nor decoder inputs, models such as BART silently decode the encoder's input."""
        if encoded is None:
            return
        if self.task == "causal-lm":
            raise InputError("an encoder–decoder's labels must not be shifted: use task='token'")
        # A length of its own shows that the decoder has its own input, and then all batches from that collator do.
        self.has_decoder_inputs = self.has_decoder_inputs or encoded.shape[1] != logits.shape[1]
        if not self.has_decoder_inputs:
            raise InputError(
                "the Trainer withholds the labels from the model, so an encoder–decoder needs decoder_input_ids in "
                "each batch. Add them with DataCollatorForSeq2Seq(tokenizer, model=model), and then pass "
                "has_decoder_inputs=True to TrainerLoss"
            )

    def _class_sum(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        rows = logits.reshape(-1, logits.shape[-1])
        if labels.is_floating_point() or labels.numel() != len(rows) or rows.shape[1] < 2:
            raise InputError(
                f"the task {self.task!r} needs two or more classes and a class index for each row of logits "
                f"{tuple(logits.shape)}, got {labels.dtype} labels of shape {tuple(labels.shape)}. "
                "For one logit a label, use task='multi-label'"
            )
        return apply_loss(formula_of(self.loss), rows, labels.reshape(-1), weight, IGNORED, "sum", self.label_smoothing)

    def _multi_label_sum(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        labels = labels[..., None] if labels.dim() < logits.dim() else labels
        counted = labels != IGNORED
        target = torch.where(counted, (1 - self.label_smoothing) * labels + self.label_smoothing / 2, IGNORED)
        return binary_loss(logits, target, loss=self.loss, reduction="sum", pos_weight=weight)


def logits_and_labels(outputs: Any, labels: Tensor | None) -> tuple[Tensor, Tensor]:
    """A model's logits, in at least float32, and the labels on their device."""
    if labels is None:
        raise InputError('the batch must have "labels"')
    logits = outputs["logits"] if isinstance(outputs, Mapping) else outputs[0]
    return logits.to(torch.promote_types(logits.dtype, torch.float32)), labels.to(logits.device)


def over_count(total: Tensor, labels: Tensor, num_items_in_batch: Tensor | int | None) -> Tensor:
    """A batch's summed loss, over the Trainer's count of labels in the whole step."""
    count = (labels != IGNORED).sum() if num_items_in_batch is None else num_items_in_batch
    # Under DataParallel there is a row for each GPU: its share, or the whole if the Trainer then multiplies by
    # their number. The sum is the divisor either way.
    count = torch.as_tensor(count, device=total.device).sum()
    return total / torch.where(count == 0, 1, count)
