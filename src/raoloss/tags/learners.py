"""The models that learn all tags in shared folds. Each gives log-odds (rows, tags), less those of the tag's share.

The labels of their `Problem` are the chance that each row has each tag, (rows, tags).
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from raoloss.classifier.learners.boosting import SETTINGS, export_booster, fit_booster, sample_fold
from raoloss.classifier.learners.network import export_networks
from raoloss.classifier.learners.outputs import OutputNetwork, out_of_fold_outputs
from raoloss.classifier.predictors import BoostedTrees, Networks
from raoloss.classifier.problem import Problem
from raoloss.tags.regression import log_odds
from raoloss.training import Recipe

_PENALTY, _RIDGE_STEPS, _RIDGE_TOLERANCE = 2.0, 30, 0.02  # the penalty is in a row's mean squared length
_RIDGE_SLOPE = 8.0  # about what its scores must be multiplied by to be log-odds
_BOOSTED_TAGS, _FEWEST_BOOSTED_ROWS, _DEPTH = 12, 500, 4
_BOOSTED_CELLS = 2_500_000  # rows × columns × tags, in each fold
_TREES = {"loss_function": "CrossEntropy", "iterations": 100, "learning_rate": 0.3, "depth": _DEPTH, "border_count": 64}
_MOST_STEPS = 2_560

Learnt = tuple[list[Networks | BoostedTrees], np.ndarray]
"""Predictors whose logits, side by side, are those of the tags; and the out-of-fold logits."""


def base_odds(problem: Problem) -> np.ndarray:
    """The log-odds of each tag's share."""
    return log_odds((problem.weights @ problem.labels + 0.5) / (problem.weights.sum() + 1))


def fit_ridge(problem: Problem) -> Learnt:
    """On text it is as accurate as logistic regression, in a tenth of the passes."""
    inputs, models = problem.features.matrix(), []
    for rows in map(problem.training_rows, range(len(problem.folds))):
        slopes, bias = _ridge(inputs[rows], problem.labels[rows], problem.weights[rows])
        models.append(Networks.linear(_RIDGE_SLOPE * slopes, _RIDGE_SLOPE * bias, wide=True))
    return [Networks.mean_of_linear(models)], out_of_fold_outputs(problem, [[one] for one in models])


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


def boost(problem: Problem) -> Learnt | None:
    """Trees of its own for each of the commonest tags, on the table's columns. Only their cost grows with the tags."""
    columns, base = problem.table_columns, base_odds(problem)
    boosted = np.argsort(-base, kind="stable")[:_BOOSTED_TAGS]
    if not len(columns) or (most := _BOOSTED_CELLS // (len(columns) * len(boosted))) < _FEWEST_BOOSTED_ROWS:
        return None
    from catboost import CatBoostClassifier  # it takes half a second, which text can spare

    models = []
    for fold in range(len(problem.folds)):
        trees, rows = [export_booster(None, columns, 2, _DEPTH)] * len(base), sample_fold(problem, fold, most)
        for tag in boosted:
            of_tag = replace(problem, labels=problem.labels[:, tag])
            booster = fit_booster(CatBoostClassifier(**SETTINGS, **_TREES), of_tag, columns, *rows, base[tag])
            trees[tag] = export_booster(booster, columns, 2, _DEPTH)
        models.append(trees)
    return [BoostedTrees.mean(some) for some in zip(*models, strict=True)], out_of_fold_outputs(problem, models)


def train_network(problem: Problem) -> Learnt | None:
    """One network on the dense features, whose hidden units the tags share. Its loss is binary cross entropy."""
    dense, base = problem.features.dense, base_odds(problem)
    if not dense.shape[1]:
        return None

    def gradient(logits: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return (logits + torch.from_numpy(base)[:, None]).sigmoid() - torch.from_numpy(problem.labels)[rows].mT

    def cost(logits: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, logits + base) - problem.labels[rows] * (logits + base)).sum(axis=1)

    rate, batch = min(0.007, 0.045 / dense.shape[1] ** 0.5), int(np.clip(len(problem.trained) ** 0.5, 64, 256))
    recipe = Recipe((128, 64), "adamw", batch, problem.seed, input_noise=0.2)
    stack, out_of_fold = OutputNetwork(len(base), recipe, rate, gradient, cost).train(problem, dense, _MOST_STEPS)
    return [export_networks(stack, wide=False)], out_of_fold


LEARNERS = fit_ridge, boost, train_network
