"""Train one network for each fold, all at once, and stop them where they are best out of fold."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from raoloss.classifier.learners.views import DenseView, WideView
from raoloss.classifier.predictors import Networks
from raoloss.classifier.problem import Candidate, Problem
from raoloss.losses.forward import ForwardCorrected
from raoloss.losses.kernel import Kernel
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
    input_scales: np.ndarray | None = None
    """(folds, inputs)."""


def train_networks(
    design: Design, loss: tuple[str, Kernel], transition: np.ndarray | None, problem: Problem
) -> Candidate:
    """`loss` has a name and a kernel. With a `transition`, it is forward-corrected."""
    inputs, folds, (loss_name, kernel) = design.view.inputs(problem), problem.folds.of_row, loss
    trainer, scored_inputs = _trainer(problem, design, inputs, kernel), inputs[problem.scored]
    likelihoods = problem.scored_likelihood(np.eye(problem.n_classes) if transition is None else transition)
    judged = torch.from_numpy(likelihoods.T.copy()), torch.from_numpy(problem.weights[problem.scored])

    # At first the labels count as right. Corrected from the start, a network can explain the rare classes away
    # as noise before it has learnt them, and then has no gradient left to recover with.
    two_epochs = 2 * len(problem.trained) // design.recipe.batch_size
    last_gain = warm_up = 0 if transition is None else 1 + min(two_epochs, design.most_steps // 10)
    members = range(len(problem.folds))
    best, least, best_steps = trainer.network.select(members), np.inf, 0
    for steps, average in checkpoints(trainer, problem, design.most_steps):
        score = _tempered_log_loss(out_of_fold_logits(average, scored_inputs, folds[problem.scored]), *judged)
        if score < least - _WORTHWHILE_GAIN:
            last_gain = max(last_gain, steps)
        if score < least:
            best, least, best_steps = average.select(members), score, steps
        if transition is not None and steps >= warm_up:
            trainer.set_losses([ForwardCorrected(kernel, torch.tensor(transition, dtype=torch.float32))] * len(members))
        if steps > 1.5 * last_gain + 40:
            break

    predictor = export_networks(design.view.absorb(best), design.view.wide)
    out_of_fold = out_of_fold_logits(best, inputs, folds).log_softmax(0).T.contiguous().numpy()
    family = "networks" if design.recipe.hidden or design.view.wide else "linear"
    return Candidate(design.name, family, loss_name, predictor, out_of_fold, transition is not None, best_steps)


def export_networks(stack: Network, wide: bool) -> Networks:
    table, biases = stack.table.numpy(), [bias.numpy() for bias in stack.biases]
    if not stack.weights:  # the mean of linear models is one linear model
        return Networks.linear(table.mean(axis=1), biases[0].mean(axis=0)[:, 0], wide)
    return Networks(wide, table, [weight.numpy() for weight in stack.weights], biases)


def _trainer(problem: Problem, design: Design, inputs: Inputs, kernel: Kernel) -> StackTrainer:
    labels, weights = problem.labels.clip(0), problem.weights * problem.folds.training
    rng = np.random.default_rng([problem.seed, design.recipe.order_seed])
    scales = [None] * len(weights) if design.input_scales is None else design.input_scales
    members = [
        Member(kernel, design.learning_rate, labels, int(rng.integers(2**31)), rows, design.weight_decay, scale)
        for rows, scale in zip(weights, scales, strict=True)
    ]
    return StackTrainer(inputs, problem.n_classes, members, replace(design.recipe, order_seed=int(rng.integers(2**31))))


def checkpoints(trainer: StackTrainer, problem: Problem, most_steps: int) -> Iterator[tuple[int, Network]]:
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


def out_of_fold_logits(network: Network, inputs: Inputs, folds: np.ndarray) -> Tensor:
    """Logits (classes, rows), each row's from the member that did not train on it."""
    logits = torch.empty(network.biases[-1].shape[1], len(folds))
    for fold in np.unique(folds).tolist():
        rows = np.flatnonzero(folds == fold)
        logits[:, rows] = network.select([fold]).logits(inputs[rows])[0].T
    return logits


def _tempered_log_loss(logits: Tensor, likelihoods: Tensor, weights: Tensor) -> float:
    """That of the given labels, after the best temperature and share of uniform noise. Shapes are (classes, rows).

    Robust losses are overconfident by design, so the plain log loss would stop them before they have learnt.
    """
    shifted = logits - logits.amax(0)
    # The clamp keeps out subnormal numbers, which are slow.
    given = torch.stack([((one * shifted).clamp_(min=-50).softmax(0) * likelihoods).sum(0) for one in _TEMPERATURES])
    mixed = torch.stack([(1 - share) * given + share / len(logits) for share in _UNIFORM_SHARES])
    return float(-(mixed.log() @ weights).max() / weights.sum())
