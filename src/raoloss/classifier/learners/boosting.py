"""Gradient-boosted trees, for sharp thresholds and for tables with many useless columns.

They are grown by CatBoost. It needs no OpenMP runtime, of which a second beside torch's crashes on macOS. Its public
JSON export holds whole trees.
"""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from raoloss.audit.scores import posterior
from raoloss.classifier.predictors import BoostedTrees, Predictor
from raoloss.classifier.problem import Candidate, FoldLearner, Problem

_LEAVES = 16
_SETTINGS = {
    "iterations": 400,
    "learning_rate": 0.25,
    "l2_leaf_reg": 2.0,
    # Best split first. CatBoost's usual oblivious trees make needless splits, whose small leaves learn the noise.
    "grow_policy": "Lossguide",
    "max_leaves": _LEAVES,
    "depth": 8,
    "min_data_in_leaf": 20,
    "border_count": 254,
    # Plain Newton boosting. The folds' mean does the work of CatBoost's own randomness, in less time.
    "score_function": "L2",
    "leaf_estimation_iterations": 1,
    "bootstrap_type": "No",
    "random_strength": 0,
    "logging_level": "Silent",
    "allow_writing_files": False,
}
_ABSENT_LOGIT = -8.0  # of a class that no training row had
_PATIENCE, _WORTHWHILE_GAIN = 15, 4e-4  # so many trees must lower the held-out log loss by so much
_COARSE_BORDERS = 16
_SEARCH_ROWS = 25_000  # trying every threshold in every leaf costs as much as reading this many rows
_MOST_TREE_COST = 20_000_000
_PILOT = {"iterations": 20, "learning_rate": 0.35}
_PILOT_THRESHOLDS = 8_000  # of all columns together
_PILOT_COST = 4_000_000
_SHADOWS = 10
_LEAST_CHANCE = 0.1  # of a class that a row is also trained towards

Targets = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Rows, which may repeat, with a class and a weight each."""


@dataclass(frozen=True, eq=False)
class Boosting(FoldLearner):
    """Learns the labels as given. Each fold stops where its held-out log loss is least."""

    fine: np.ndarray
    coarse: np.ndarray
    """The dense columns that seem useful, and the others. Those get fewer thresholds, which is quicker."""

    def fit(self, problem: Problem, fold: int) -> BoostedTrees:
        most = max(20_000, _MOST_TREE_COST * len(problem.trained) // tree_cost(problem, self))
        parts = problem.training_rows(fold), problem.held_out_rows(fold)
        training, held_out = (
            self._targets(problem, fold, _sample(problem, rows, size))
            for rows, size in zip(parts, (most, most // 4), strict=True)
        )
        columns = np.r_[self.fine, self.coarse]
        coarse = [f"{place}:border_count={_COARSE_BORDERS}" for place in range(len(self.fine), len(columns))]
        settings = {"per_float_feature_quantization": coarse} if coarse else {}
        examples = [
            (problem.features.dense[rows][:, columns], *rest) for rows, *rest in (training, held_out) if len(rows)
        ]
        return export_booster(_grow(problem, *examples, **settings), columns, problem.n_classes)

    def candidates(self, problem: Problem, models: list[BoostedTrees]) -> list[Candidate]:
        mean, out_of_fold = BoostedTrees.mean(models), problem.out_of_fold(models)
        steps = len(mean.leaves) // len(models)
        return [
            Candidate(
                "boosted trees", "boosting", "cross-entropy", mean, out_of_fold, steps=steps, poll=True, members=models
            )
        ]

    def _targets(self, problem: Problem, fold: int, rows: np.ndarray) -> Targets:
        return rows, problem.labels[rows], problem.weights[rows]


@dataclass(frozen=True, eq=False)
class CorrectedBoosting(Boosting):
    """One step of EM: learns P(true class | features, label), as the same fold's first trees and the noise give it."""

    first: Sequence[Predictor]
    transition: np.ndarray

    def candidates(self, problem: Problem, models: list[BoostedTrees]) -> list[Candidate]:
        return [replace(one, corrected=True, poll=False) for one in super().candidates(problem, models)]

    def _targets(self, problem: Problem, fold: int, rows: np.ndarray) -> Targets:
        given = np.exp(self.first[fold].log_proba(problem.features[rows]))
        # P(label) = Tᵀ P(true), solved for the latter. Trees that stopped early are unsure, so it is sharpened.
        beliefs = (given @ np.linalg.pinv(self.transition, rcond=0.05)).clip(0.005) ** 1.3
        chances = posterior(beliefs.T, self.transition[:, problem.labels[rows]]).T
        places, classes = np.nonzero(chances >= np.minimum(_LEAST_CHANCE, chances.max(axis=1, keepdims=True)))
        return rows[places], classes, problem.weights[rows[places]] * chances[places, classes]


def tree_cost(problem: Problem, boosting: Boosting) -> int:
    """Rows × columns × logits. A coarse column costs about a sixth of a fine one."""
    logits = problem.n_classes if problem.n_classes > 2 else 1
    return (len(problem.trained) + _SEARCH_ROWS) * (len(boosting.fine) + len(boosting.coarse) // 6 + 1) * logits


def pilot_trees(problem: Problem, held_out: np.ndarray) -> tuple[BoostedTrees, Boosting]:
    """A few trees on the first fold. A column seems useful if they lean on it more than on any shuffled one."""
    columns, rng = problem.features.unranked, np.random.default_rng(problem.seed)
    training = _sample(problem, problem.training_rows(0), max(2_000, _PILOT_COST // (len(columns) * problem.n_classes)))
    shadowed, examples = rng.integers(len(columns), size=_SHADOWS), []
    for rows in training, held_out:
        inputs = problem.features.dense[rows][:, columns]
        shadows = rng.permuted(inputs[:, shadowed], axis=0)
        examples.append((np.hstack([inputs, shadows]), problem.labels[rows], problem.weights[rows]))
    booster = _grow(problem, *examples, border_count=min(64, max(8, _PILOT_THRESHOLDS // len(columns))), **_PILOT)
    importance = np.zeros(len(columns) + _SHADOWS) if booster is None else booster.get_feature_importance()
    is_useful = importance[: len(columns)] > importance[len(columns) :].max()
    # The answer to a question about a shadow is arbitrary, so any column can stand in for it.
    trees = export_booster(booster, np.r_[columns, rng.choice(columns, _SHADOWS)], problem.n_classes)
    return trees, Boosting(columns[is_useful], columns[~is_useful])


def _sample(problem: Problem, rows: np.ndarray, most: int) -> np.ndarray:
    return rows if len(rows) <= most else np.sort(np.random.default_rng(problem.seed).choice(rows, most, replace=False))


def _grow(problem: Problem, *examples: tuple[np.ndarray, ...], **settings: Any) -> Any:
    """A fitted `CatBoostClassifier`, or None if there is nothing to split.

    `examples` are the inputs, classes and weights to train on, and then maybe those to stop by.
    """
    from catboost import CatBoostClassifier, Pool  # it takes half a second, which text and small tables can spare

    inputs, classes, _ = examples[0]
    if np.ptp(classes) == 0 or not np.ptp(inputs, axis=0).any():
        return None
    booster = CatBoostClassifier(**_SETTINGS | settings, random_seed=problem.seed, thread_count=torch.get_num_threads())
    pools = []
    for cells, labels, weights in examples:
        if (known := np.isin(labels, classes)).any():  # a rare class may be held out whole
            pools.append(Pool(np.asfortranarray(cells[known]), labels[known], weight=weights[known]))
    return booster.fit(pools[0], eval_set=pools[1:] or None, callbacks=[_EarlyStopping()] if pools[1:] else None)


class _EarlyStopping:
    """CatBoost's own goes on for any gain, however small."""

    def after_iteration(self, info: Any) -> bool:
        (losses,) = info.metrics["validation"].values()
        return len(losses) <= _PATIENCE or min(losses[-_PATIENCE:]) < min(losses[:-_PATIENCE]) - _WORTHWHILE_GAIN


def export_booster(booster: Any, columns: np.ndarray, n_classes: int) -> BoostedTrees:
    """`columns` are the places, among the dense features, of those that it was fitted on."""
    trees: list[dict[str, Any]] = [{"value": 0.0}]
    classes = np.arange(n_classes)
    if booster is not None:
        with tempfile.TemporaryDirectory() as folder:
            booster.save_model(str(path := Path(folder, "trees.json")), format="json")
            trees, classes = json.loads(path.read_bytes())["trees"], booster.classes_.astype(int)
    # A tree with fewer leaves ends on splits that move no row.
    shape = len(trees), _LEAVES - 1
    parent, column, threshold = np.zeros(shape, np.uint8), np.zeros(shape, np.int32), np.full(shape, np.inf, np.float32)
    logits = np.zeros((len(trees), _LEAVES, n_classes), np.float32)
    for place, tree in enumerate(trees):
        nodes = [tree]  # by the number of the leaf that each is, or is yet to be split from
        for leaf, node in enumerate(nodes):
            while split := node.get("split"):
                at = place, len(nodes) - 1
                parent[at], column[at], threshold[at] = leaf, columns[split["float_feature_index"]], split["border"]
                nodes.append(node["right"])
                node = node["left"]
            # Of two classes, a leaf has the second's logit alone.
            logits[place, leaf, classes[-np.size(node["value"]) :]] = node["value"]
    logits[0][:, ~np.isin(np.arange(n_classes), classes)] = _ABSENT_LOGIT
    return BoostedTrees(parent, column, threshold, logits[..., 1:] - logits[..., :1])
