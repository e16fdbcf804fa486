"""Gradient-boosted trees, for sharp thresholds and for tables with many useless columns.

They are grown by CatBoost. It needs no OpenMP runtime, of which a second beside torch's crashes on macOS. Its public
JSON export holds whole trees.
"""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from raoloss.classifier.predictors import BoostedTrees
from raoloss.classifier.problem import Candidate, Problem

SETTINGS = {
    "l2_leaf_reg": 2.0,
    # CatBoost's usual oblivious trees make needless splits, whose small leaves learn the noise.
    "grow_policy": "Depthwise",
    "min_data_in_leaf": 20,
    # No callback of ours decides when to stop, since CatBoost would swallow a Ctrl-C that arrives in one.
    "early_stopping_rounds": 8,
    # Plain Newton boosting. The folds' mean does the work of CatBoost's own randomness, in less time.
    "score_function": "L2",
    "leaf_estimation_iterations": 1,
    "bootstrap_type": "No",
    "random_strength": 0,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
_MOST_ROWS, _MOST_TREES = 100_000, 100
_MOST_THRESHOLDS = 150_000  # of all columns and logits together
_WORK, _WORK_PER_ROW = 1e8, 1e4  # cells that a fold may read; 2e8 take about a second
_ABSENT_LOGIT = -8.0  # of a class that no training row had


@dataclass(frozen=True)
class Boosting:
    """Each fold stops where its held-out log loss is least, or after `trees`."""

    trees: int
    depth: int
    thresholds: int

    @classmethod
    def sized_to(cls, problem: Problem) -> "Boosting":
        """A tree's cost grows with columns × classes, so a very wide problem gets few trees, or none."""
        rows = min(len(problem.trained), _MOST_ROWS)
        width = len(problem.table_columns) * (problem.n_classes if problem.n_classes > 2 else 1)
        depth = int(np.clip(np.log2(rows) / 2 - 1.5, 4, 6))
        thresholds = int(np.clip(min(rows / 5, _MOST_THRESHOLDS / width), 8, 254))
        trees = (_WORK + _WORK_PER_ROW * rows) / (width * (rows + 2**depth * thresholds))
        return cls(min(int(trees), _MOST_TREES), depth, thresholds)

    def __call__(self, problem: Problem) -> Candidate:
        models, importances = zip(*(self._grow(problem, fold) for fold in range(len(problem.folds))), strict=True)
        mean = BoostedTrees.mean(models)
        trees = Candidate("boosted trees", "trees", "cross-entropy", mean, problem.out_of_fold(models))
        steps = len(mean.leaves) // len(models)
        return replace(trees, steps=steps, predicts_noisy_labels=True, importances=np.array(importances))

    def _grow(self, problem: Problem, fold: int) -> tuple[BoostedTrees, np.ndarray]:
        """The trees, and how much they lean on each of the table's columns."""
        from catboost import CatBoostClassifier  # it takes half a second, which text can spare

        columns, labels = problem.table_columns, problem.labels
        training, held_out = sample_fold(problem, fold, _MOST_ROWS)
        held_out = held_out[np.isin(labels[held_out], labels[training])]  # a rare class may be held out whole
        rate = float(np.clip(25 / self.trees, 0.3, 0.5))  # fewer trees take longer steps
        sizes = {"learning_rate": rate, "iterations": self.trees, "depth": self.depth, "border_count": self.thresholds}
        booster = fit_booster(CatBoostClassifier(**SETTINGS, **sizes), problem, columns, training, held_out)
        importances = np.zeros(len(columns)) if booster is None else np.nan_to_num(booster.get_feature_importance())
        return export_booster(booster, columns, problem.n_classes, self.depth), importances


def sample_fold(problem: Problem, fold: int, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `most` of the fold's training rows, and a quarter as many of those that it holds out."""
    rng, held_out = np.random.default_rng(problem.seed), problem.trained[problem.folds.of_row[problem.trained] == fold]
    return rng.permutation(problem.training_rows(fold))[:most], rng.permutation(held_out)[: most // 4]


def fit_booster(
    booster: Any,
    problem: Problem,
    columns: np.ndarray,
    training: np.ndarray,
    held_out: np.ndarray,
    base: float | None = None,
) -> Any:
    """The fitted `booster`, or None if there is nothing to split. Its trees add to the logit `base`."""
    from catboost import Pool

    parts = [(rows, problem.features.dense[rows][:, columns]) for rows in (training, held_out) if len(rows)]
    if not np.ptp(problem.labels[training].astype(np.float32)) or not np.ptp(parts[0][1], axis=0).any():
        return None
    pools = [
        Pool(
            np.asfortranarray(cells),
            problem.labels[rows],
            weight=problem.weights[rows],
            baseline=None if base is None else np.full(len(rows), base),
        )
        for rows, cells in parts
    ]
    booster.set_params(random_seed=problem.seed, thread_count=torch.get_num_threads())
    return booster.fit(pools[0], eval_set=pools[1:] or None)


def export_booster(booster: Any, columns: np.ndarray, n_classes: int, depth: int) -> BoostedTrees:
    """`columns` are the indices, among the dense features, of those it was fitted on. A regressor has 2 classes."""
    trees: list[dict[str, Any]] = [{"value": 0.0}]
    classes = np.arange(n_classes)
    if booster is not None:
        with tempfile.TemporaryDirectory() as folder:
            booster.save_model(str(path := Path(folder, "trees.json")), format="json")
            trees = json.loads(path.read_bytes())["trees"]
        classes = booster.classes_.astype(int) if len(booster.classes_) else classes  # a regressor has none
    # A tree with fewer leaves ends on splits that move no row.
    shape = len(trees), 2**depth - 1
    parent, column, threshold = np.zeros(shape, np.uint8), np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    logits = np.zeros((len(trees), 2**depth, n_classes), np.float32)
    for index, tree in enumerate(trees):
        nodes = [tree]  # by the number of the leaf that each is, or is yet to be split from
        for leaf, node in enumerate(nodes):
            while split := node.get("split"):
                at = index, len(nodes) - 1
                parent[at], column[at], threshold[at] = leaf, columns[split["float_feature_index"]], split["border"]
                nodes.append(node["right"])
                node = node["left"]
            # Of two classes, a leaf has the second's logit alone.
            logits[index, leaf, classes[-np.size(node["value"]) :]] = node["value"]
    logits[0][:, ~np.isin(np.arange(n_classes), classes)] = _ABSENT_LOGIT
    return BoostedTrees(parent, column, threshold, logits[..., 1:] - logits[..., :1])
