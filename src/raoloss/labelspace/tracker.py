"""A label space that follows a model's confusions while it trains."""

from collections.abc import Hashable, Iterable

import torch
import torch.distributed as dist
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.labelspace.space import LabelSpace, confusion_similarity, precision_matrix
from raoloss.losses.checks import check_shapes, explain_target_range


class ConfusionTracker(nn.Module):
    """The moving average of eq. 12. Call `update` on each training batch and `commit` after each epoch.

    With `every=n`, it commits itself after each n batches. `space` is flat until the first commit. In `eval()` mode
    nothing changes. Under `torch.distributed` a commit sums the counts over all ranks, so every rank must make it.

    >>> tracker = ConfusionTracker(2)
    >>> tracker.update(torch.tensor([[1.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1]))
    >>> tracker.commit()
    >>> tracker.space.similarity[0, 1].item()
    0.25
    """

    def __init__(
        self,
        n_classes: int,
        alpha: float = 0.3,
        *,
        every: int | None = None,
        ignore_index: int = -100,
        classes: Iterable[Hashable] | None = None,
    ) -> None:
        super().__init__()
        if not 0 < alpha <= 1:
            raise InputError(f"alpha must be above 0 and at most 1, got {alpha}")
        if every is not None and every < 1:
            raise InputError(f"every must be at least 1 batch, got {every}")
        self.alpha, self.every, self.ignore_index = alpha, every, ignore_index
        self.space = LabelSpace(LabelSpace.flat(n_classes).similarity, classes)
        # No buffers: DistributedDataParallel would overwrite them with rank 0's, and `half()` would round them.
        self._counts = torch.zeros(n_classes**2, dtype=torch.int64, device="cpu")
        self._average = torch.zeros(n_classes, n_classes, dtype=torch.float64, device="cpu")
        self._mass = 0.0
        self._batches = 0

    def update(self, logits: Tensor, target: Tensor) -> None:
        """Count one batch, shaped as for a loss. A probability target counts as its most likely class."""
        if not self.training:
            return
        size = len(self.space)
        check_shapes(logits, target, None, -100)
        axis = min(1, logits.dim() - 1)
        if logits.shape[axis] != size:
            raise InputError(f"logits must have the tracker's {size} classes, got shape {tuple(logits.shape)}")
        true = (target.argmax(axis) if target.is_floating_point() else target.long()).flatten()
        counted = true != self.ignore_index
        true = true * counted
        try:
            cells = true * size + logits.argmax(axis).flatten()
            self._counts = self._counts.to(logits.device).scatter_add(0, cells, counted.long())
        except (IndexError, RuntimeError):
            explain_target_range(true, size, self.ignore_index)
            raise
        self._batches += 1
        if self._batches == self.every:
            self.commit()

    def commit(self) -> None:
        """Fold the batches counted since the last commit into `space`. Without any, nothing changes."""
        if not self.training:
            return
        if dist.is_available() and dist.is_initialized():
            dist.all_reduce(self._counts)
        counts = self._counts.cpu().double().view_as(self._average)
        self._counts = torch.zeros_like(self._counts)
        self._batches = 0
        if counts.any():
            self._average = (1 - self.alpha) * self._average + self.alpha * precision_matrix(counts)
            self._mass = (1 - self.alpha) * self._mass + self.alpha
            self._publish()

    def _publish(self) -> None:
        # Eq. 12 starts from zero, so its weights sum to less than 1.
        self.space = LabelSpace(confusion_similarity(self._average / (self._mass or 1)), self.space.classes)

    def get_extra_state(self) -> Tensor:
        """One tensor, which every checkpoint format can hold."""
        tail = self._average.new_tensor([self._mass, self._batches])
        return torch.cat([self._average.flatten(), self._counts.cpu().double(), tail])

    def set_extra_state(self, state: Tensor) -> None:
        cells = self._average.numel()
        if state.shape != (2 * cells + 2,):
            raise InputError(f"the saved state is not that of a tracker of {len(self.space)} classes")
        average, counts, mass, batches = state.cpu().double().split([cells, cells, 1, 1])
        self._average = average.view_as(self._average).clone()
        self._counts = counts.long().to(self._counts.device)
        self._mass, self._batches = mass.item(), int(batches)
        self._publish()

    def extra_repr(self) -> str:
        return f"{len(self.space)}, alpha={self.alpha}, every={self.every}"


def current_space(source: LabelSpace | ConfusionTracker) -> LabelSpace:
    if not isinstance(source, LabelSpace | ConfusionTracker):
        raise InputError(f"space must be a LabelSpace or a ConfusionTracker, got {type(source).__name__}")
    return source.space if isinstance(source, ConfusionTracker) else source
