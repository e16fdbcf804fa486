"""What a comparison is made of: the data, the noise, the training plan and the runs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np

from raoloss.errors import InputError
from raoloss.losses.kernel import Kernel
from raoloss.noise.corruption import Kind, corrupt
from raoloss.training import Inputs, Recipe

Score = Callable[[np.ndarray, np.ndarray], float]
"""A measure on the test rows besides accuracy, from the true and the predicted class indices, in that order."""


@dataclass(frozen=True, eq=False)
class Task:
    """The data of a comparison.

    Attributes:
        inputs: Float32 `(rows, features)`, as an array or a CSR matrix.
        labels: Class indices, `(rows,)`, which may already hold mistakes.
        test_inputs: The same for the test rows.
        test_labels: Their class indices, to which noise is never added.
        n_classes: The number of classes.
    """

    inputs: Inputs
    labels: np.ndarray
    test_inputs: Inputs
    test_labels: np.ndarray
    n_classes: int


@dataclass(frozen=True, eq=False)
class Noise:
    """Wrong labels to add, as in `raoloss.noise.corrupt`.

    Attributes:
        kind: How labels go wrong.
        rate: The share of labels that change. At 0 they stay as given, even with a `transition`.
        transition: T[true, given], `(K, K)`, whose errors are rescaled to `rate`.
        redrawn: Draw the wrong labels anew each epoch, so that they cannot be memorised.
        name: What the results call it, if not its kind.
    """

    kind: Kind = "uniform"
    rate: float = 0.0
    transition: np.ndarray | None = None
    redrawn: bool = False
    name: str | None = None

    @property
    def title(self) -> str:
        return self.name or (self.kind if self.rate else "none")

    def apply(self, task: Task, seed: int, epoch: int = 0) -> np.ndarray:
        """The labels that every run with this noise and seed gets."""
        if self.rate == 0:
            return task.labels
        # A stream of its own: which labels are wrong must not depend on which rows validate.
        stream = np.random.SeedSequence(seed, spawn_key=[epoch if self.redrawn else 0])
        return corrupt(
            task.labels,
            self.rate,
            self.kind,
            seed=int(stream.generate_state(1)[0]),
            classes=np.arange(task.n_classes),
            transition=self.transition,
            features=task.inputs if self.kind == "feature" else None,
        )


@dataclass(frozen=True)
class Plan:
    """How every model is trained.

    Attributes:
        recipe: The network and its optimiser. Each seed replaces its batch order.
        epochs: The length of each run.
        validation_share: The share of the training rows that each seed holds out.
        weight_decay: The optimiser's weight decay.
    """

    recipe: Recipe = field(default_factory=Recipe)
    epochs: int = 30
    validation_share: float = 0.15
    weight_decay: float = 0.0

    def __post_init__(self) -> None:
        if self.epochs < 1:
            raise InputError(f"epochs must be at least 1, got {self.epochs}")
        if not 0 <= self.validation_share < 1:
            raise InputError(f"validation_share must be from 0 to below 1, got {self.validation_share}")


@dataclass(frozen=True, eq=False)
class Run:
    """One model to train: a `kernel`, which the results call `loss`, under one noise, learning rate and seed."""

    loss: str
    kernel: Kernel
    noise: Noise
    learning_rate: float
    seed: int


def validation_split(n_rows: int, share: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the validation rows and of the training rows, both in random order."""
    shuffled, size = np.random.default_rng(seed).permutation(n_rows), math.ceil(share * n_rows)
    return shuffled[:size], shuffled[size:]


def grid(
    losses: Mapping[str, Kernel], noises: Sequence[Noise], learning_rates: Sequence[float], n_seeds: int
) -> list[Run]:
    """The runs of every loss, a kernel by its name, under every noise, at every rate, with each of `n_seeds` seeds."""
    if n_seeds < 1:
        raise InputError(f"the number of seeds must be at least 1, got {n_seeds}")
    if not all(0 < rate < np.inf for rate in learning_rates):
        raise InputError(f"learning rates must be positive numbers, got {list(learning_rates)}")
    return [
        Run(name, kernel, noise, rate, seed)
        for seed, (name, kernel), noise, rate in product(
            range(n_seeds), losses.items(), noises, sorted(set(learning_rates))
        )
    ]
