"""A label space that follows a model's confusions while it trains."""

from collections.abc import Hashable, Iterable

import torch
import torch.distributed as dist
from torch import Tensor, nn

from raoloss.errors import InputError
from raoloss.labelspace.space import LabelSpace, confusion_space, precision_matrix
from raoloss.losses.checks import check_shapes, class_axis, explain_target_range
from raoloss.losses.targets import one_if_zero
from raoloss.losses.tracing import is_recomputing


class ConfusionTracker(nn.Module):
    """A label space that follows the moving average of a model's confusions.

    Call `update` on each training batch and `commit` after each epoch. In `eval()` mode nothing is counted. Under
    `torch.distributed` a commit sums the counts over all ranks, so every rank must make it.

    Args:
        n_classes: The number of logits a row.
        alpha: The weight of the latest period in the average, above 0 and at most 1.
        every: Commit after each this many batches, with no call to `commit`.
        ignore_index: A target that is not counted.
        classes: The classes' names.

    Attributes:
        space: The `LabelSpace` of the latest commit. It is flat until the first.

    Examples:
        >>> tracker = ConfusionTracker(2)
        >>> tracker.update(torch.tensor([[1.0, 0.0], [1.0, 0.0]]), torch.tensor([0, 1]))
        >>> tracker.commit()
        >>> tracker.space.similarity[0, 1].item()
        0.25

    References:
        Sheehan, Day and Liò, *Introducing Curvature to the Label Space*, eq. 12.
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
        # Tensors too: a compiled step would be compiled anew for each value of a Python number.
        self._mass = self._average.new_zeros(())
        self._batches = self._counts.new_zeros(())

    def update(self, logits: Tensor, target: Tensor) -> None:
        """Count one batch, with the shapes of `Loss`. A probability target counts as its most likely class."""
        if not self.training or is_recomputing():
            return
        size = len(self.space)
        check_shapes(logits, target, None, -100)
        axis = class_axis(logits)
        if logits.shape[axis] != size:
            raise InputError(f"logits must have the tracker's {size} classes, got shape {tuple(logits.shape)}")
        if target.is_floating_point():
            largest, true = target.detach().max(axis)
            counted = largest > 0  # a row of zeros is padding
        else:
            true = target.long()
            counted = true != self.ignore_index
        true = true * counted
        try:
            cells = (true * size + logits.argmax(axis)).flatten()
            self._counts = self._counts.to(logits.device).scatter_add(0, cells, counted.flatten().long())
        except (IndexError, RuntimeError):
            explain_target_range(true, size, self.ignore_index)
            raise
        self._batches = self._batches + 1 + compiled_guard(self)
        if self.every is not None:
            due = self._batches >= self.every
            if torch.compiler.is_compiling() or due:  # a compiled graph cannot branch on a tensor
                self._commit(due)

    def commit(self) -> None:
        """Fold the batches counted since the last commit into `space`. Without any, nothing changes."""
        self._commit(torch.tensor(True, device="cpu"))

    def _commit(self, due: Tensor) -> None:
        """Where `due` is false, the same operations run and change nothing."""
        counts = _summed_over_ranks(self._counts * due).cpu().double().view_as(self._average)
        self._counts, self._batches = self._counts * ~due, self._batches * ~due
        alpha = self.alpha * counts.any().double()
        self._average = (1 - alpha) * self._average + alpha * precision_matrix(counts)
        self._mass = (1 - alpha) * self._mass + alpha
        self._publish()

    def _publish(self) -> None:
        # Eq. 12 starts from zero, so its weights sum to less than 1.
        self.space = confusion_space(self._average / one_if_zero(self._mass), self.space.classes)

    def get_extra_state(self) -> Tensor:
        """One tensor, which every checkpoint format can hold."""
        parts = (self._average, self._counts, self._mass, self._batches)
        return torch.cat([part.cpu().double().flatten() for part in parts])

    def set_extra_state(self, state: Tensor) -> None:
        cells = self._average.numel()
        if state.shape != (2 * cells + 2,):
            raise InputError(f"the saved state is not that of a tracker of {len(self.space)} classes")
        average, counts, mass, batches = state.cpu().double().split([cells, cells, 1, 1])
        self._average = average.view_as(self._average).clone()
        self._counts = counts.long().to(self._counts.device)
        self._mass, self._batches = mass.reshape(()).clone(), batches.reshape(()).long()
        self._publish()

    def extra_repr(self) -> str:
        return f"{len(self.space)}, alpha={self.alpha}, every={self.every}"


def _summed_over_ranks(counts: Tensor) -> Tensor:
    if not (dist.is_available() and dist.is_initialized()):
        return counts
    # The backend decides where, since a rank that has counted nothing yet has its zeros on the CPU.
    if not torch.compiler.is_compiling():
        devices = [entry.split(":")[0] for entry in dist.get_backend_config().split(",")]
        device = "cpu" if "cpu" in devices else devices[0]
        counts = counts if counts.device.type == device else counts.to(device)
    dist.all_reduce(counts)
    return counts


def current_space(source: LabelSpace | ConfusionTracker) -> LabelSpace:
    if isinstance(source, LabelSpace):
        return source
    if not isinstance(source, ConfusionTracker):
        raise InputError(f"space must be a LabelSpace or a ConfusionTracker, got {type(source).__name__}")
    _refuse_second_run()
    return source.space


def _refuse_second_run() -> None:
    """A checkpoint runs its code again during `backward`, when a commit may have changed the space."""
    if is_recomputing():
        raise InputError("a ConfusionTracker may change before backward: compute its loss outside the checkpoint")


def compiled_guard(source: LabelSpace | ConfusionTracker) -> Tensor | int:
    """0. Adding it to a result carries `_refuse_second_run` into compiled code, which runs no Python but operators."""
    if isinstance(source, ConfusionTracker) and torch.compiler.is_dynamo_compiling():
        return _zero_unless_second_run(source._batches)
    return 0


@torch.library.custom_op("raoloss::zero_unless_second_run", mutates_args=())
def _zero_unless_second_run(like: Tensor) -> Tensor:
    _refuse_second_run()
    return torch.zeros_like(like)


_zero_unless_second_run.register_fake(lambda like: torch.empty_like(like))
