"""The models that learn all tags in shared folds. Each gives log-odds (rows, tags), less those of the tag's share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raoloss.classifier.folds import Folds
from raoloss.classifier.learners.boosting import SETTINGS, export_booster
from raoloss.classifier.predictors import BoostedTrees, Networks
from raoloss.features.matrices import Features
from raoloss.losses.kernel import Kernel
from raoloss.tags.regression import log_odds
from raoloss.training import Member, Network, Recipe, StackTrainer

_PENALTY, _RIDGE_STEPS, _RIDGE_TOLERANCE = 2.0, 30, 0.02  # the penalty is in a row's mean squared length
_RIDGE_SLOPE = 8.0  # about what its scores must be multiplied by to be log-odds
_BOOSTED_TAGS, _FEWEST_BOOSTED_ROWS, _DEPTH = 12, 500, 4
_BOOSTED_CELLS = 2_500_000  # rows × columns × tags, in each fold
_ROUNDS, _STEPS_PER_ROUND, _SCORED_ROWS = 80, 32, 2_500

Learnt = tuple[list[Networks | BoostedTrees], np.ndarray]
"""Predictors whose logits, side by side, are those of the tags; and the out-of-fold logits."""


@dataclass(frozen=True, eq=False)
class TagProblem:
    features: Features
    targets: np.ndarray
    """The chance that each row has each tag, (rows, tags)."""
    weights: np.ndarray
    folds: Folds
    seed: int

    @cached_property
    def base(self) -> np.ndarray:
        """The log-odds of each tag's share."""
        return log_odds((self.weights @ self.targets + 0.5) / (self.weights.sum() + 1))

    @cached_property
    def splits(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Each fold's training rows, in a random order, and the rows that it scores."""
        order = np.random.default_rng(self.seed).permutation(np.flatnonzero(self.weights))
        scored = [np.flatnonzero(self.folds.of_row == fold) for fold in range(len(self.folds))]
        return [(order[allowed[order]], rows) for allowed, rows in zip(self.folds.training, scored, strict=True)]

    def out_of_fold(self, models: list[list]) -> np.ndarray:
        """From the predictors of each fold."""
        logits = np.empty_like(self.targets)
        for parts, (_, rows) in zip(models, self.splits, strict=True):
            features = self.features[rows]
            logits[rows] = np.hstack([part.logits(features) for part in parts])
        return logits


def fit_ridge(problem: TagProblem) -> Learnt:
    """On text it is as accurate as logistic regression, in a tenth of the passes."""
    inputs, models = problem.features.matrix(), []
    for rows, _ in problem.splits:
        slopes, bias = _ridge(inputs[rows], problem.targets[rows], problem.weights[rows])
        models.append(Networks.linear(_RIDGE_SLOPE * slopes, _RIDGE_SLOPE * bias, wide=True))
    return [Networks.mean_of_linear(models)], problem.out_of_fold([[one] for one in models])


def _ridge(inputs: Any, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By conjugate gradients. scikit-learn's would pass over the inputs once for each tag."""
    shares = weights / weights.sum()
    centre = shares @ inputs
    penalty = _PENALTY * (float(np.sum(shares @ (inputs.power(2) if hasattr(inputs, "nnz") else inputs**2))) + 1e-6)

    def gathered(values: np.ndarray) -> np.ndarray:
        return inputs.T @ (weights[:, None] * (values - shares @ values))

    residual = gathered(targets)
    slopes, direction = np.zeros_like(residual), residual
    size = first_size = np.einsum("ij,ij->j", residual, residual) + 1e-12
    for _ in range(_RIDGE_STEPS):
        product = gathered(inputs @ direction) + penalty * direction
        step = (size - 1e-12) / (np.einsum("ij,ij->j", direction, product) + 1e-12)
        slopes, residual = slopes + step * direction, residual - step * product
        size, last_size = np.einsum("ij,ij->j", residual, residual) + 1e-12, size
        if size.sum() < _RIDGE_TOLERANCE**2 * first_size.sum():
            break
        direction = residual + size / last_size * direction
    return slopes, -centre @ slopes


def boost(problem: TagProblem) -> Learnt | None:
    """Trees of its own for each of the commonest tags, on the table's columns. Only their cost grows with the tags."""
    features, boosted = problem.features, np.argsort(-problem.base, kind="stable")[:_BOOSTED_TAGS]
    columns = features.unranked[features.unranked < features.dense.shape[1] - sum(features.embedded)]
    if not len(columns) or (most := _BOOSTED_CELLS // (len(columns) * len(boosted))) < _FEWEST_BOOSTED_ROWS:
        return None
    from catboost import CatBoostClassifier, Pool  # it takes half a second, which text can spare

    models, sizes = [], {"iterations": 100, "learning_rate": 0.3, "depth": _DEPTH, "border_count": 64}
    options = {"loss_function": "CrossEntropy", "random_seed": problem.seed, "thread_count": torch.get_num_threads()}
    for training, scored in problem.splits:
        scored = np.random.default_rng(problem.seed).permutation(scored[problem.weights[scored] > 0])
        pairs = [
            (some, np.asfortranarray(features.dense[some][:, columns]))
            for some in (training[:most], scored[: most // 4])
            if len(some)
        ]
        trees = []
        for tag, (targets, base) in enumerate(zip(problem.targets.T, problem.base, strict=True)):
            booster = None
            if tag in boosted and np.ptp(targets[pairs[0][0]]) and np.ptp(pairs[0][1], axis=0).any():
                pools = [
                    Pool(cells, targets[rows], weight=problem.weights[rows], baseline=np.full(len(rows), base))
                    for rows, cells in pairs
                ]
                booster = CatBoostClassifier(**SETTINGS | sizes | options).fit(pools[0], eval_set=pools[1:] or None)
            trees.append(export_booster(booster, columns, 2, _DEPTH))
        models.append(trees)
    return [BoostedTrees.mean(some) for some in zip(*models, strict=True)], problem.out_of_fold(models)


class _TagLoss(Kernel):
    """Binary cross entropy. The trainer's label for a row is its number."""

    def __init__(self, problem: TagProblem) -> None:
        self._targets, self._base = torch.from_numpy(problem.targets), torch.from_numpy(problem.base)[:, None]

    def gradient(self, logits: Tensor, target: Tensor) -> Tensor:
        return (logits + self._base).sigmoid() - self._targets[target].mT


def train_network(problem: TagProblem) -> Learnt | None:
    """One network on the dense features, whose hidden units the tags share."""
    dense, folds, rng = problem.features.dense, problem.folds, np.random.default_rng(problem.seed)
    if not dense.shape[1]:
        return None
    trained, loss, rate = np.flatnonzero(problem.weights), _TagLoss(problem), min(0.007, 0.045 / dense.shape[1] ** 0.5)
    weights, numbers, stack = problem.weights * folds.training, np.arange(len(dense)), range(len(folds))
    members = [Member(loss, rate, numbers, problem.seed + fold, weights[fold], 0.05) for fold in stack]
    recipe = Recipe((128, 64), "adamw", int(np.clip(len(trained) ** 0.5, 64, 256)), problem.seed, input_noise=0.2)
    trainer, scored = StackTrainer(dense, len(problem.base), members, recipe), rng.permutation(trained)[:_SCORED_ROWS]
    average, best, least, best_round = trainer.network.select(stack), trainer.network, np.inf, 0
    for count in range(_ROUNDS):
        trainer.run_rows(rng.choice(trained, _STEPS_PER_ROUND * recipe.batch_size))
        table = trainer.network.table
        table.copy_(torch.nn.functional.softshrink(table, 2 * rate))  # an L1 penalty, against useless columns
        for mean, latest in zip(average.parameters(), trainer.network.parameters(), strict=True):
            mean.lerp_(latest, 4 / (count + 4))  # about the last quarter of training counts
        logits = average.logits(dense[scored]).numpy()[folds.of_row[scored], range(len(scored))] + problem.base
        cost = problem.weights[scored] @ (np.logaddexp(0, logits) - problem.targets[scored] * logits).sum(axis=1)
        if cost < least:
            best, least, best_round = average.select(stack), cost, count
        if count > 1.2 * best_round + 3:
            break
    each = [[_exported(best.select([fold]))] for fold in stack]
    return [_exported(best)], problem.out_of_fold(each)


def _exported(stack: Network) -> Networks:
    return Networks(
        False, stack.table.numpy(), *([one.numpy() for one in some] for some in (stack.weights, stack.biases))
    )


LEARNERS = fit_ridge, boost, train_network
