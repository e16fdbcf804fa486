"""Ridge regression, boosted trees and a network. Each gives a model for all rows, and out-of-fold scores (rows,)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from sklearn.linear_model import Ridge

from raoloss.classifier.learners.boosting import SETTINGS, export_booster
from raoloss.classifier.learners.network import checkpoints
from raoloss.classifier.learners.views import PrincipalAxes
from raoloss.classifier.predictors import BoostedTrees, Networks
from raoloss.classifier.problem import Problem
from raoloss.losses.gaussian import gaussian_fisher_rao_loss
from raoloss.training import Member, Network, Recipe, StackTrainer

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
    rows = [_some(problem, problem.training_rows(fold), (5 if is_wide else 1) * _RIDGE_ROWS) for fold in folds]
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
    from catboost import CatBoostRegressor, Pool  # it takes half a second

    columns, models, out_of_fold = problem.features.unranked, [], np.zeros(len(problem.labels))
    n_rows, effort = min(len(problem.trained), _TREE_ROWS), 0.3 if is_rough else 1
    n_trees = int(np.clip(effort * _TREE_CELLS / len(columns) / (n_rows + 5_000), 20, effort * _MOST_TREES))
    n_rows = int(max(min(n_rows, effort * _TREE_ROWS), effort * len(problem.trained) / 3))
    depth, rate = int(np.clip(np.log2(n_rows) / 2, 4, 6)), float(np.clip(30 / n_trees, 0.12, 0.3))
    sizes = {"iterations": n_trees, "depth": depth, "learning_rate": rate, "min_data_in_leaf": 10, "border_count": 128}
    settings = SETTINGS | sizes | (_ROUGH if is_rough else {})
    for fold in range(len(problem.folds)):
        scored, booster = np.flatnonzero(problem.folds.of_row == fold), None
        training = _some(problem, problem.training_rows(fold), n_rows)
        held_out = _some(problem, scored[problem.weights[scored] > 0], n_rows // 4)
        cells = [problem.features.dense[rows][:, columns] for rows in (training, held_out) if len(rows)]
        if np.ptp(problem.labels[training].astype(np.float32)) and np.ptp(cells[0], axis=0).any():
            pools = [
                Pool(np.asfortranarray(inputs), problem.labels[rows], weight=problem.weights[rows])
                for inputs, rows in zip(cells, (training, held_out), strict=False)
            ]
            booster = CatBoostRegressor(**settings, boost_from_average=False, thread_count=torch.get_num_threads())
            booster.fit(pools[0], eval_set=pools[1:] or None)
        models.append(export_booster(booster, columns, 2, depth))
        out_of_fold[scored] = models[-1].logits(problem.features[scored])[:, 0]
    return BoostedTrees.mean(models), out_of_fold


@dataclass(frozen=True, eq=False)
class _GaussianLoss:
    """What the trainer needs of a loss. Its labels are the rows' positions among `values`."""

    values: torch.Tensor
    target_std: float

    def gradient(self, outputs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        with torch.enable_grad():
            outputs = outputs.detach().requires_grad_()
            mean, std = outputs[:, 0], outputs[:, 1].clamp(-8, 8).exp()
            loss = gaussian_fisher_rao_loss(mean, std, self.values[rows], target_std=self.target_std, reduction="sum")
            return torch.autograd.grad(loss, outputs)[0]


def network(problem: Problem, miss: float) -> tuple[Networks, np.ndarray]:
    """Trained with the Gaussian Fisher–Rao loss, which discounts errors beyond the `miss` of the other models."""
    dense, folds, scored = (
        problem.features.dense,
        problem.folds.of_row,
        problem.scored[:: 1 + len(problem.scored) // 10_000],
    )
    view, n_rows = PrincipalAxes(dense, np.arange(dense.shape[1])).view(0.5, 128), len(problem.trained)
    inputs, loss = view.inputs(problem), _GaussianLoss(torch.tensor(problem.labels, dtype=torch.float32), miss)
    members = [
        Member(loss, 0.007, np.arange(len(dense)), problem.seed + fold, weights, 0.05)  # type: ignore[arg-type]
        for fold, weights in enumerate(problem.weights * problem.folds.training)
    ]
    recipe = Recipe((64, 64), "adamw", int(np.clip(n_rows // 40, 32, 256)), problem.seed, input_noise=0.3 * miss)

    def scores(stack: Network, rows: np.ndarray) -> np.ndarray:
        result = np.zeros(len(rows))
        for fold in np.unique(folds[rows]).tolist():
            result[folds[rows] == fold] = stack.select([fold]).logits(inputs[rows[folds[rows] == fold]])[0, :, 0]
        return result

    least, trainer = np.inf, StackTrainer(inputs, 2, members, recipe)
    most_steps = min(2 * n_rows, _MOST_STEPS if n_rows <= _TREE_ROWS else _FEWEST_STEPS)
    for steps, average in checkpoints(trainer, problem, most_steps):
        error = np.average((scores(average, scored) - problem.labels[scored]) ** 2, weights=problem.weights[scored])
        if error < least:
            least, best, best_steps = error, average.select(range(len(members))), steps
        if steps > 1.5 * best_steps + 40:
            break
    stack = view.absorb(best)
    weights, biases = ([one.numpy() for one in layers] for layers in (stack.weights, stack.biases))
    means = Networks(False, stack.table.numpy(), [weights[0], weights[1][:, :1]], [*biases[:2], biases[2][:, :1]])
    return means, scores(best, np.arange(len(dense)))


def _some(problem: Problem, rows: np.ndarray, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(problem.seed).permutation(rows)[:most])
