"""Ridge regression, boosted trees and a network. Each gives a model for all rows, and out-of-fold scores (rows,)."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

from raoloss.classifier.learners.boosting import SETTINGS, export_booster, fit_booster, sample_fold
from raoloss.classifier.learners.network import export_networks
from raoloss.classifier.learners.outputs import OutputNetwork, out_of_fold_outputs
from raoloss.classifier.learners.views import PrincipalAxes
from raoloss.classifier.predictors import BoostedTrees, Networks
from raoloss.classifier.problem import Problem
from raoloss.losses.gaussian import gaussian_fisher_rao_loss
from raoloss.training import Recipe

_RIDGE_ROWS, _TREE_ROWS = 20_000, 35_000  # of a fold. Of a large table, trees take a third.
_MOST_TREES, _TREE_CELLS = 400, 8e7  # cells that a fold's trees may read in those rows
# With squared errors, trees would learn two or three gross errors that lie close together.
_ROUGH: dict[str, Any] = {
    "loss_function": "Huber:delta=0.3",
    "leaf_estimation_method": "Gradient",
    "learning_rate": 0.3,
}
_MOST_STEPS, _FEWEST_STEPS = 1_200, 500


def ridge(problem: Problem) -> tuple[Networks, np.ndarray]:
    """The penalty falls until that no longer helps."""
    inputs, folds = problem.features.matrix(), range(len(problem.folds))
    is_wide, least = sparse.issparse(inputs), np.inf
    rows = [sample_fold(problem, fold, (5 if is_wide else 1) * _RIDGE_ROWS)[0] for fold in folds]
    parts = [(inputs[some].astype(float), problem.labels[some], problem.weights[some]) for some in rows]
    for penalty in 30 / 3.0 ** np.arange(7) if is_wide else 10 * inputs.shape[1] / 5.0 ** np.arange(8):
        fitted = [Ridge(penalty, tol=1e-3).fit(*part) for part in parts]
        scores = np.column_stack([inputs @ one.coef_.astype(np.float32) + one.intercept_ for one in fitted])
        scores = scores[np.arange(len(scores)), problem.folds.of_row]
        if (loss := np.average((scores - problem.labels) ** 2, weights=problem.weights)) > 0.999 * least:
            break
        least, models, out_of_fold = loss, fitted, scores
    slopes, bias = np.mean([one.coef_ for one in models], axis=0), np.mean([one.intercept_ for one in models])
    return Networks.linear(slopes[:, None].astype(np.float32), np.array([bias]), is_wide), out_of_fold


def trees(problem: Problem, is_rough: bool = False) -> tuple[BoostedTrees, np.ndarray]:
    """Rough ones are fewer, see fewer rows, and resist outliers."""
    from catboost import CatBoostRegressor  # it takes half a second

    columns, models = problem.features.unranked, []
    n_rows, effort = min(len(problem.trained), _TREE_ROWS), 0.3 if is_rough else 1
    n_trees = int(np.clip(effort * _TREE_CELLS / len(columns) / (n_rows + 5_000), 20, effort * _MOST_TREES))
    n_rows = int(max(min(n_rows, effort * _TREE_ROWS), effort * len(problem.trained) / 3))
    depth, rate = int(np.clip(np.log2(n_rows) / 2, 4, 6)), float(np.clip(30 / n_trees, 0.12, 0.3))
    sizes = {"iterations": n_trees, "depth": depth, "learning_rate": rate, "min_data_in_leaf": 10, "border_count": 128}
    settings = SETTINGS | sizes | (_ROUGH if is_rough else {}) | {"boost_from_average": False}
    for fold in range(len(problem.folds)):
        booster = fit_booster(CatBoostRegressor(**settings), problem, columns, *sample_fold(problem, fold, n_rows))
        models.append(export_booster(booster, columns, 2, depth))
    return BoostedTrees.mean(models), out_of_fold_outputs(problem, [[one] for one in models])[:, 0]


def network(problem: Problem, miss: float) -> tuple[Networks, np.ndarray]:
    """Trained with the Gaussian Fisher–Rao loss, which discounts errors beyond the `miss` of the other models."""
    dense, n_rows, values = problem.features.dense, len(problem.trained), torch.tensor(problem.labels).float()

    @torch.enable_grad()
    def gradient(outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        outputs = outputs.detach().requires_grad_()
        mean, std = outputs[:, 0], outputs[:, 1].clamp(-8, 8).exp()
        loss = gaussian_fisher_rao_loss(mean, std, values[rows], target_std=miss, reduction="sum")
        return torch.autograd.grad(loss, outputs)[0]

    view = PrincipalAxes(dense, np.arange(dense.shape[1])).view(0.5, 128)
    recipe = Recipe((64, 64), "adamw", int(np.clip(n_rows // 40, 32, 256)), problem.seed, input_noise=0.3 * miss)
    design = OutputNetwork(
        2, recipe, 0.007, gradient, lambda outputs, rows: (outputs[:, 0] - problem.labels[rows]) ** 2
    )
    most_steps = min(2 * n_rows, _MOST_STEPS if n_rows <= _TREE_ROWS else _FEWEST_STEPS)
    stack, out_of_fold = design.train(problem, view.inputs(problem), most_steps)
    both = export_networks(view.absorb(stack), wide=False)
    weights, biases = ([*layers[:-1], layers[-1][:, :1]] for layers in (both.weights, both.biases))  # the means alone
    return replace(both, weights=weights, biases=biases), out_of_fold[:, 0].astype(float)
