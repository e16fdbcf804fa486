"""What the learners of numbers and of tags share. Their models give plain outputs, which no softmax joins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from raoloss.classifier.learners.network import checkpoints, out_of_fold_logits
from raoloss.classifier.problem import Problem
from raoloss.training import Member, Network, Recipe, StackTrainer

_MOST_SCORED_ROWS, _MOST_SCORED_CELLS = 10_000, 100_000


def out_of_fold_outputs(problem: Problem, models: Sequence[Sequence[Any]]) -> np.ndarray:
    """(rows, outputs), from each fold's predictors, whose logits lie side by side."""
    outputs = np.empty((len(problem.labels), problem.n_classes))
    for fold, parts in enumerate(models):
        features = problem.features[rows := problem.folds.of_row == fold]
        outputs[rows] = np.hstack([part.logits(features) for part in parts])
    return outputs


@dataclass(frozen=True, eq=False)
class OutputNetwork:
    n_outputs: int
    recipe: Recipe
    learning_rate: float
    gradient: Callable[[Tensor, Tensor], Tensor]
    """Of the loss, from the outputs (folds, outputs, batch) and their rows' positions."""
    cost: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """Each row's, from the outputs (rows, outputs) and their rows' positions. Training stops where it is least."""

    def train(self, problem: Problem, inputs: np.ndarray, most_steps: int) -> tuple[Network, np.ndarray]:
        """One for each fold, and their out-of-fold outputs (rows, outputs)."""
        folds, positions = problem.folds.of_row, np.arange(len(inputs))
        members = [
            Member(self, self.learning_rate, positions, problem.seed + fold, weights, 0.05)  # type: ignore[arg-type]
            for fold, weights in enumerate(problem.weights * problem.folds.training)
        ]
        trainer, least = StackTrainer(inputs, self.n_outputs, members, self.recipe), np.inf
        rows = problem.scored[
            :: 1 + len(problem.scored) // min(_MOST_SCORED_ROWS, _MOST_SCORED_CELLS // self.n_outputs)
        ]
        for steps, average in checkpoints(trainer, problem, most_steps):
            outputs = out_of_fold_logits(average, inputs[rows], folds[rows]).numpy().T
            if (cost := problem.weights[rows] @ self.cost(outputs, rows)) < least:
                least, best, best_steps = cost, average.select(range(len(members))), steps
            if steps > 1.5 * best_steps + 40:
                break
        return best, out_of_fold_logits(best, inputs, folds).numpy().T
