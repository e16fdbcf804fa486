"""The criterion's step as one operator, so that `torch.compile` need not trace its memory or its schedule.

An operator takes only tensors and numbers, so a criterion is named by a tensor that holds its `id`.
"""

from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from raoloss.correction.batch import Batch
from raoloss.correction.memory import SHORTLIST

_criteria: WeakValueDictionary[int, Any] = WeakValueDictionary()


def register(criterion: Any) -> Tensor:
    _criteria[id(criterion)] = criterion
    return torch.tensor(id(criterion), device="cpu")


# Saying that the key changes keeps the compiler from dropping, repeating or reordering calls.
@torch.library.custom_op("raoloss::corrected", mutates_args=["key"], tags=[torch.Tag.cudagraph_unsafe])
def corrected(
    key: Tensor, log_p: Tensor, labels: Tensor, ignored: Tensor, has_tags: bool, rows: Tensor | None, is_dense: bool
) -> tuple[Tensor, Tensor]:
    classes, targets = _criteria[int(key)]._corrected(Batch(log_p, labels, ignored, has_tags), rows, is_dense)
    return classes.contiguous(), targets.contiguous()


@corrected.register_fake
def _(
    key: Tensor, log_p: Tensor, labels: Tensor, ignored: Tensor, has_tags: bool, rows: Tensor | None, is_dense: bool
) -> tuple[Tensor, Tensor]:
    n_rows, n_classes, n_positions = log_p.shape
    shortlist = (n_rows, 2 if rows is None else torch.sym_min(n_classes, SHORTLIST), n_positions)
    return labels.new_empty(shortlist), log_p.new_empty(log_p.shape if is_dense else shortlist)
