"""A checkpoint runs a loss a second time, during `backward`. By then a tracker may have moved on to another space."""

from collections.abc import Hashable
from contextlib import suppress

import torch
from torch import Tensor

from raoloss.errors import InputError
from raoloss.labelspace.space import LabelSpace
from raoloss.losses.tracing import is_recomputing, may_be_checkpointed

_SAMPLED_ENTRIES = 64


class Replay:
    """Gives a second run the space of its first, which it finds by the batch, among the calls in two latest spaces."""

    def __init__(self) -> None:
        self._calls: list[tuple[LabelSpace, set[Hashable]]] = []

    def space(self, latest: LabelSpace, input: Tensor, target: Tensor) -> LabelSpace:
        # A reentrant checkpoint's first run has no gradients, and its second no hooks. The other kind has both in both.
        if is_recomputing():
            call = _digest(may_be_checkpointed(), input, target)
            spaces = [space for space, calls in self._calls if call in calls]
            if len(spaces) != 1:
                raise InputError(
                    "a checkpoint runs this loss again, but the space of its first run cannot be told, as its "
                    "ConfusionTracker has committed since or the logits differ: compute the loss outside the checkpoint"
                )
            return spaces[0]
        if may_be_checkpointed() or not torch.is_grad_enabled():
            if not self._calls or self._calls[-1][0] is not latest:
                self._calls = [*self._calls[-1:], (latest, set())]
            with suppress(RuntimeError):  # `vmap` hides the values
                self._calls[-1][1].add(_digest(torch.is_grad_enabled(), input, target))
        return latest


def _digest(kind: bool, *batch: Tensor) -> int:
    samples = (part.detach().flatten()[:: part.numel() // _SAMPLED_ENTRIES + 1].nan_to_num() for part in batch)
    return hash((kind, *(tuple(sample.tolist()) for sample in samples)))


@torch.library.custom_op("raoloss::zero_unless_recomputed", mutates_args=())
def zero_unless_recomputed(like: Tensor) -> Tensor:
    """Compiled code cannot ask whether it is a second run, but an operator of our own can, each time that it runs."""
    if is_recomputing():
        raise InputError(
            "a checkpoint runs compiled code that uses a ConfusionTracker again, in a space that may have changed: "
            "compile around the checkpoint, or keep the loss and update outside it"
        )
    return torch.zeros_like(like)


zero_unless_recomputed.register_fake(lambda like: torch.empty_like(like))
