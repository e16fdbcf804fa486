"""Train a stack of networks that share their inputs and differ in loss, rate, seed, labels and rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from raoloss.errors import InputError
from raoloss.losses.kernel import Kernel
from raoloss.training.batches import DenseBatch, Inputs, take_batch
from raoloss.training.devices import fastest_dtype, usable_device
from raoloss.training.network import Network
from raoloss.training.optimizers import SGD, AdamW


@dataclass(frozen=True, eq=False)
class Member:
    """One model of a stack. Neighbours with equal losses are computed together.

    Attributes:
        loss: A loss module's `kernel`.
        learning_rate: It stays the same throughout.
        labels: Class indices, `(rows,)`.
        seed: For the first weights.
        row_weights: A mask or weights, `(rows,)`. A batch's loss is its weighted mean.
        weight_decay: Decoupled, and applied after each step. A sparse first layer takes each epoch's decay at once.
        input_scales: `(features,)`. Each multiplies its input's first weights and their rate, which for AdamW is like
            scaling that input. All members have them or none, and they need AdamW and dense inputs.
    """

    loss: Kernel
    learning_rate: float
    labels: np.ndarray
    seed: int = 0
    row_weights: np.ndarray | None = None
    weight_decay: float = 0.0
    input_scales: np.ndarray | None = None


@dataclass(frozen=True)
class Recipe:
    """What the members of a stack share.

    Attributes:
        hidden: The widths of the hidden ReLU layers. With none, the model is linear.
        optimizer: `"sgd"`, without momentum, or `"adamw"`.
        batch_size: The number of rows in a step.
        order_seed: For the order of the rows, and for the input noise.
        device: Where to train.
        input_noise: The standard deviation of Gaussian noise added to dense inputs.
        mixed_precision: Whether AdamW's products on dense inputs are in bfloat16, where the processor has it. The
            weights and the loss stay in float32.
    """

    hidden: tuple[int, ...] = ()
    optimizer: Literal["sgd", "adamw"] = "sgd"
    batch_size: int = 64
    order_seed: int = 0
    device: str = "cpu"
    input_noise: float = 0.0
    mixed_precision: bool = False


class StackTrainer:
    """Trains many small networks at once. They do not affect each other: each ends as it would alone.

    Args:
        inputs: `(rows, features)`, as an array or a CSR matrix.
        n_classes: The number of logits a row.
        members: The models to train.
        recipe: What they share.

    Attributes:
        network: All the models. `network.logits(inputs)` has the shape `(members, rows, classes)`.
    """

    def __init__(self, inputs: Inputs, n_classes: int, members: Sequence[Member], recipe: Recipe) -> None:
        if recipe.optimizer not in ("sgd", "adamw"):
            raise InputError(f"optimizer must be 'sgd' or 'adamw', got {recipe.optimizer!r}")
        self.inputs, self.recipe = inputs, recipe
        self.device = usable_device(recipe.device)
        n_rows, n_inputs = inputs.shape
        widths = (n_inputs, *recipe.hidden, n_classes)
        self.network = Network.initial(widths, [member.seed for member in members], self.device)
        scales = self._input_scales(members)
        self._optimizer = SGD(self.network) if recipe.optimizer == "sgd" else AdamW(self.network, scales)
        is_mixed = recipe.mixed_precision and recipe.optimizer == "adamw"
        self._dtype = fastest_dtype(recipe.device) if is_mixed else torch.float32
        self._order = np.random.default_rng(recipe.order_seed)
        self._noise = torch.Generator().manual_seed(recipe.order_seed)
        self._rates = self._column([member.learning_rate for member in members])
        self._decays = self._column([member.weight_decay for member in members])
        self.set_losses([member.loss for member in members])
        weights = [np.ones(n_rows) if member.row_weights is None else member.row_weights for member in members]
        self._row_weights = self._by_row(weights, np.float32, "row_weights")
        self.relabel([member.labels for member in members])

    def set_losses(self, losses: Sequence[Kernel]) -> None:
        """Replace every member's loss."""
        self._loss_runs = [(loss, len(list(run))) for loss, run in groupby(losses)]

    def relabel(self, labels: Sequence[np.ndarray] | np.ndarray) -> None:
        """Replace every member's labels with these class indices, `(members, rows)`."""
        self._labels = self._by_row(labels, np.int32, "labels")

    def run_epoch(self) -> None:
        """One pass over the rows in a new order."""
        self.run_rows(self._order.permutation(self.inputs.shape[0]))

    @torch.no_grad()
    def run_rows(self, order: np.ndarray) -> None:
        """Train on the rows at the positions `order`, `(n,)`, in that order."""
        shrink = 1 - self._rates * self._decays
        decaying = self.network.parameters() if self._decays.any() else []
        starts = range(0, len(order), self.recipe.batch_size)
        if decaying and sparse.issparse(self.inputs):  # a step must touch only its own rows of the first layer
            decaying.pop(0).mul_(shrink ** len(starts))
        for start in starts:
            rows = order[start : start + self.recipe.batch_size]
            batch = take_batch(self.inputs, rows, self.network.table)
            if isinstance(batch, DenseBatch):
                batch = DenseBatch(self._with_noise(batch.rows).to(self._dtype))
            layers = self.network.activations(batch)
            delta = self._logit_gradient(layers[-1].float(), torch.as_tensor(rows, device=self.device))
            self._optimizer.step(batch, layers, delta.to(layers[-1].dtype), self._rates)
            for parameter in decaying:
                parameter.mul_(shrink)

    def _with_noise(self, rows: Tensor) -> Tensor:
        if not self.recipe.input_noise:
            return rows
        return rows.add_(torch.randn(rows.shape, generator=self._noise).to(self.device), alpha=self.recipe.input_noise)

    def _logit_gradient(self, logits: Tensor, rows: Tensor) -> Tensor:
        sizes = [size for _, size in self._loss_runs]
        labels = self._labels.index_select(0, rows).T.long()
        runs = zip(self._loss_runs, logits.split(sizes), labels.split(sizes), strict=True)
        gradient = torch.cat([loss.gradient(part, target) for (loss, _), part, target in runs])
        weights = self._row_weights.index_select(0, rows).T.contiguous().unsqueeze(1)
        return gradient.mul_(weights / weights.sum(2, keepdim=True).clamp_min_(torch.finfo(weights.dtype).tiny))

    def _input_scales(self, members: Sequence[Member]) -> Tensor | float:
        scales = [member.input_scales for member in members if member.input_scales is not None]
        if not scales:
            return 1.0
        if self.recipe.optimizer != "adamw" or sparse.issparse(self.inputs) or len(scales) < len(members):
            raise InputError("input_scales need the optimizer 'adamw', dense inputs, and scales for every member")
        return torch.tensor(np.column_stack(scales), dtype=torch.float32, device=self.device).unsqueeze(2)

    def _column(self, values: list[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device).view(-1, 1, 1)

    def _by_row(self, per_member: Sequence[np.ndarray] | np.ndarray, dtype: type, name: str) -> Tensor:
        """(rows, members), so that a batch is a few contiguous reads."""
        table: np.ndarray = np.empty((self.inputs.shape[0], len(self._rates)), dtype)
        for column, values in zip(table.T, per_member, strict=True):
            if len(values) != len(table):
                raise InputError(f"{name} must have one entry for each of the {len(table)} rows, got {len(values)}")
            column[:] = values
        return torch.from_numpy(table).to(self.device)
