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
from raoloss.losses.registry import bare_loss

require("transformers", "hf")

_TASKS = ("sequence", "token", "causal-lm", "multi-label")
_IGNORED = -100  # the Trainer counts the labels that are not this


class TrainerLoss:
    """A `compute_loss_func` for `transformers.Trainer`: the sum over a batch, divided by the Trainer's label count.

    `task` has no default, since a causal model whose labels are not shifted would quietly learn to copy its input.
    `weight` has an entry for each class; for "multi-label" it weighs each label's positive rows.
    """

    def __init__(
        self, loss: str | Loss = "fisher-rao", *, task: str, weight: Tensor | None = None, label_smoothing: float = 0.0
    ) -> None:
        if task not in _TASKS:
            raise InputError(f"task must be one of {', '.join(_TASKS)}, got {task!r}")
        self.loss, self.task, self.weight, self.label_smoothing = bare_loss(loss), task, weight, label_smoothing

    def __call__(self, outputs: Any, labels: Tensor | None, num_items_in_batch: Tensor | int | None = None) -> Tensor:
        if labels is None:
            raise InputError('the batch must have "labels"')
        logits = outputs["logits"] if isinstance(outputs, Mapping) else outputs[0]
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        labels = labels.to(logits.device)
        if self.task == "causal-lm":  # shifting the labels, not the logits, saves a copy of them
            labels = F.pad(labels[..., 1:], (0, 1), value=_IGNORED)
        weight = None if self.weight is None else self.weight.to(logits.device)
        total = (self._multi_label_sum if self.task == "multi-label" else self._class_sum)(logits, labels, weight)
        count = (labels != _IGNORED).sum() if num_items_in_batch is None else num_items_in_batch
        count = torch.as_tensor(count, device=total.device)
        return total / torch.where(count == 0, 1, count)

    def _class_sum(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        rows = logits.reshape(-1, logits.shape[-1])
        if labels.is_floating_point() or labels.numel() != len(rows) or rows.shape[1] < 2:
            raise InputError(
                f"the task {self.task!r} needs two or more classes and a class index for each row of logits "
                f"{tuple(logits.shape)}, got {labels.dtype} labels of shape {tuple(labels.shape)}. "
                "For one logit a label, use task='multi-label'"
            )
        return apply_loss(self.loss.kernel, rows, labels.reshape(-1), weight, _IGNORED, "sum", self.label_smoothing)

    def _multi_label_sum(self, logits: Tensor, labels: Tensor, weight: Tensor | None) -> Tensor:
        labels = labels[..., None] if labels.dim() < logits.dim() else labels
        counted = labels != _IGNORED
        target = (1 - self.label_smoothing) * labels * counted + self.label_smoothing / 2
        return binary_loss(logits, target, counted, loss=self.loss, reduction="sum", pos_weight=weight)
