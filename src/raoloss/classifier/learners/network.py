"""Train one kind of network on every fold and loss at once, and stop each loss where it is best out of fold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from raoloss.classifier.learners.views import DenseView, WideView
from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Job, Problem, Report
from raoloss.losses.forward import ForwardCorrected
from raoloss.losses.fused import BLOCK
from raoloss.losses.kernel import Kernel
from raoloss.losses.statistics import exp_in_place
from raoloss.training import Inputs, Member, Network, Recipe, StackTrainer

_STEPS_PER_AVERAGE = 8
_TEMPERATURES = (0.35, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 5.0)
_UNIFORM_SHARES = (0.003, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65)
_WORTHWHILE_GAIN = 2e-3


@dataclass(frozen=True)
class Design:
    name: str
    view: DenseView | WideView
    recipe: Recipe
    learning_rate: float
    weight_decay: float
    most_steps: int
    family: str = "networks"
    input_scales: np.ndarray | None = None
    """(folds, inputs)."""


@dataclass
class _Best:
    network: Network
    score: float = np.inf
    steps: int = 0


@dataclass(eq=False)
class _Replaceable(Kernel):
    """Lets a stack change its loss in mid-training."""

    kernel: Kernel

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        return self.kernel.gradient(logits, target)


@dataclass(frozen=True, eq=False)
class StackedNetworks:
    """One candidate for each loss, trained through the noise by forward correction."""

    design: Design
    losses: Mapping[str, Kernel]
    transition: np.ndarray | None = None

    def jobs(self, problem: Problem) -> list[Job]:
        return [self._train]  # stacked, the folds train several times as fast as one by one

    def candidates(self, problem: Problem, results: list[list[Candidate]]) -> list[Candidate]:
        return results[0]

    def _train(self, problem: Problem, report: Report) -> list[Candidate]:
        transition = self.transition
        design, inputs, n_folds = self.design, self.design.view.inputs(problem), len(problem.folds)
        kernels = [_Replaceable(kernel) for kernel in self.losses.values()]
        trainer = _trainer(problem, design, inputs, kernels)
        groups = [range(start, start + n_folds) for start in range(0, n_folds * len(kernels), n_folds)]
        scored, folds = problem.scored, problem.folds.of_row
        likelihood = problem.scored_likelihood(np.eye(problem.n_classes) if transition is None else transition)
        judge = _Judge(torch.from_numpy(likelihood.T.copy()), torch.from_numpy(problem.weights[scored]))
        scored_inputs = inputs[scored]

        # At first the labels count as right. Corrected from the start, a network can explain the rare classes away
        # as noise before it has learnt them, and then has no gradient left to recover with.
        two_epochs = 2 * len(problem.trained) // design.recipe.batch_size
        warm_up = 0 if transition is None else 1 + min(two_epochs, design.most_steps // 10)
        best = [_Best(trainer.network.select(group)) for group in groups]
        last_gain = warm_up
        for steps, average in _checkpoints(trainer, problem, design.most_steps):
            for index, group in enumerate(groups):
                score = judge(_out_of_fold(average, group, scored_inputs, folds[scored]))
                if score < best[index].score - _WORTHWHILE_GAIN:
                    last_gain = max(last_gain, steps)
                if score < best[index].score:
                    best[index] = _Best(average.select(group), score, steps)
            if warm_up and steps >= warm_up:
                matrix, warm_up = torch.tensor(transition, dtype=torch.float32), 0
                for one in kernels:
                    one.kernel = ForwardCorrected(one.kernel, matrix)
            report(steps / design.most_steps)
            if steps > 1.5 * last_gain + 40:
                break

        return [
            Candidate(
                design.name,
                design.family,
                name,
                _exported(design.view.absorb(found.network), design.view.wide),
                _out_of_fold(found.network, range(n_folds), inputs, folds).log_softmax(0).T.contiguous().numpy(),
                corrected=transition is not None,
                steps=found.steps,
            )
            for name, found in zip(self.losses, best, strict=True)
        ]


def _exported(stack: Network, wide: bool) -> Networks:
    table, biases = stack.table.numpy(), [bias.numpy() for bias in stack.biases]
    if not stack.weights:  # the mean of linear models is one linear model
        table, biases = table.mean(axis=1, keepdims=True), [biases[0].mean(axis=0, keepdims=True)]
    return Networks(wide, table, [weight.numpy() for weight in stack.weights], biases)


def _trainer(problem: Problem, design: Design, inputs: Inputs, kernels: Sequence[Kernel]) -> StackTrainer:
    labels, weights = problem.labels.clip(0), problem.weights * problem.folds.training
    rng = np.random.default_rng([problem.seed, design.recipe.order_seed])
    scales = [None] * len(weights) if design.input_scales is None else design.input_scales
    members = [
        Member(kernel, design.learning_rate, labels, int(rng.integers(2**31)), rows, design.weight_decay, scale)
        for kernel in kernels
        for rows, scale in zip(weights, scales, strict=True)
    ]
    recipe = replace(design.recipe, order_seed=int(rng.integers(2**31)))
    return StackTrainer(inputs, problem.n_classes, members, recipe)


def _checkpoints(trainer: StackTrainer, problem: Problem, most_steps: int) -> Iterator[tuple[int, Network]]:
    """Train, and at ever wider intervals yield the steps taken and the average of the recent weights."""
    rng = np.random.default_rng(trainer.recipe.order_seed)
    average = trainer.network.select(range(trainer.network.table.shape[1]))
    needed = _STEPS_PER_AVERAGE * trainer.recipe.batch_size
    queue, due = problem.trained[:0], 0.0
    for count, steps in enumerate(range(_STEPS_PER_AVERAGE, most_steps + _STEPS_PER_AVERAGE, _STEPS_PER_AVERAGE)):
        while len(queue) < needed:
            queue = np.concatenate([queue, rng.permutation(problem.trained)])
        trainer.run_rows(queue[:needed])
        queue = queue[needed:]
        for mean, latest in zip(average.parameters(), trainer.network.parameters(), strict=True):
            mean.lerp_(latest, 4 / (count + 4))  # about the last quarter of training counts
        if steps >= min(due, most_steps):
            due = 1.25 * steps
            yield steps, average


def _out_of_fold(network: Network, members: range, inputs: Inputs, folds: np.ndarray) -> Tensor:
    """Logits (classes, rows), each row's from the member that did not train on it."""
    logits = torch.empty(network.biases[-1].shape[1], len(folds))
    for fold in np.unique(folds):
        rows = np.flatnonzero(folds == fold)
        logits[:, rows] = network.select([members[fold]]).logits(inputs[rows])[0].T
    return logits


@dataclass(frozen=True)
class _Judge:
    """The log loss of the given labels, after the best temperature and share of uniform noise.

    Robust losses are overconfident by design, so the plain log loss would stop them before they have learnt.
    """

    likelihoods: Tensor  # (classes, rows)
    weights: Tensor

    def __call__(self, logits: Tensor) -> float:
        rows = max(1, BLOCK // len(logits))
        blocks = zip(logits.split(rows, 1), self.likelihoods.split(rows, 1), strict=True)
        given = torch.cat([_chances_of_labels(*block) for block in blocks], 1)
        mixed = torch.stack([(1 - share) * given + share / len(logits) for share in _UNIFORM_SHARES])
        return float(-(mixed.log() @ self.weights).max() / self.weights.sum())


def _chances_of_labels(logits: Tensor, likelihoods: Tensor) -> Tensor:
    """(temperatures, rows), from two tensors (classes, rows)."""
    shifted, likelihoods = logits - logits.amax(0), likelihoods.contiguous()
    chances = []
    for temperature in _TEMPERATURES:
        odds = exp_in_place(shifted.clone(), temperature)
        total = odds.sum(0)
        chances.append(odds.mul_(likelihoods).sum(0) / total)
    return torch.stack(chances)
