"""Every head in one form: classes, tokens and pixels as they are, and each tag as a task of two classes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.checks import check_shapes, explain_target_range
from raoloss.losses.targets import refuse_where, seen_within
from raoloss.losses.tracing import is_traced


class Batch(NamedTuple):
    log_p: Tensor
    """`(rows, classes, positions)`, in at least float32. For tags, the classes are no and yes."""
    labels: Tensor
    """`(rows, 1, positions)`, and 0 where `ignored`."""
    ignored: Tensor
    has_tags: bool


def is_single_logit(input: Tensor) -> bool:
    return input.dim() == 1 or (input.dim() > 1 and input.shape[1] == 1)


def as_batch(input: Tensor, target: Tensor, n_classes: int, ignore_index: int) -> Batch:
    """Check a call's arguments, and bring them to the one form."""
    is_single = is_single_logit(input) and n_classes <= 2
    has_tags = is_single or input.shape == target.shape
    if not is_single and (input.dim() < 2 or input.shape[1] != n_classes):
        raise InputError(f"input must have n_classes = {n_classes} on axis 1, got shape {tuple(input.shape)}")
    if is_single:
        if target.numel() != input.numel() or len(target) != len(input):
            raise InputError(
                f"target must have a label for each logit of {tuple(input.shape)}, got {tuple(target.shape)}"
            )
        input, target = input.reshape(-1, 1), target.reshape(-1, 1)
    if has_tags:
        input, target = (some.movedim(1, -1).flatten(0, -2) for some in (input, target))
        input = F.pad(input.unsqueeze(1), (0, 0, 1, 0))  # "no" has a logit of 0
    labels, ignored = as_labels(target, None if has_tags else n_classes, ignore_index)
    check_shapes(input, labels.view(target.shape), None, ignore_index)
    if not seen_within(ignored, 0, 0):  # padding may hold NaN, which would reach the gradient
        input = input.masked_fill(ignored.view(target.shape).unsqueeze(1), 0)
    log_p = input.log_softmax(1, torch.float64 if input.dtype == torch.float64 else torch.float32)
    return Batch(log_p.reshape(*input.shape[:2], labels.shape[2]), labels, ignored, has_tags)


def as_labels(target: Tensor, n_classes: int | None, ignore_index: int) -> tuple[Tensor, Tensor]:
    """The labels, and which are ignored. For tags, `n_classes` is None."""
    if target.is_floating_point():
        expected = "target must be class indices, or 0 and 1 for tags. For mixup, mix criterion.targets(target, rows)"
        if n_classes:
            raise InputError(f"{expected}. Got {target.dtype} of shape {tuple(target.shape)}")
        refuse_where(target.frac() != 0, target, expected)
    labels = target.long().unsqueeze(-1).flatten(1).unsqueeze(1)
    ignored = labels == ignore_index
    labels = labels.masked_fill(ignored, 0)
    # On an accelerator, a label that is no class fails when it is looked up, as in torch.
    if labels.is_cpu and not is_traced() and not seen_within(labels, 0, (n_classes or 2) - 1):
        explain_target_range(labels, n_classes or 2, ignore_index)
    return labels, ignored


def looks_one_hot(batch: Batch) -> bool:
    """Whether many rows have exactly one tag each. Only on the CPU, where looking is free."""
    return len(batch.labels) >= 32 and batch.labels.shape[2] > 1 and seen_within(batch.labels.sum(2), 1, 1)


def weights_of(batch: Batch, weight: Tensor | None, pos_weight: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each label's weight in the sum, and its share of the mean's divisor. Both are as in torch."""
    log_p, labels, ignored, has_tags = batch
    counted, size = ~ignored, log_p.shape[2 if has_tags else 1]
    for name, some in (("weight", weight), ("pos_weight", pos_weight)):
        if some is not None and (some.numel() != size or some.dim() > 1):
            raise InputError(f"{name} must have shape ({size},), one entry a logit, got {tuple(some.shape)}")
    if not has_tags:
        if pos_weight is not None:
            raise InputError("pos_weight is for tags and single logits: give classes a weight")
        weights = counted if weight is None else counted * weight.to(log_p)[labels]
        return weights, weights
    weights = counted if weight is None else counted * weight.to(log_p)
    return weights if pos_weight is None else weights * pos_weight.to(log_p) ** labels, counted


def shaped_like(values: Tensor, target: Tensor, has_tags: bool) -> Tensor:
    """A value for each label, `(rows, positions)`, in the shape of `target`."""
    if has_tags and target.dim() > 2 and values.shape[1] > 1:
        return values.view(target.movedim(1, -1).shape).movedim(-1, 1)
    return values.view(target.shape)
