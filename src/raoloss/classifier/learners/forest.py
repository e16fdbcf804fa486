"""Extremely randomised trees, for the sharp thresholds that networks learn slowly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from raoloss.classifier.predictors import Trees
from raoloss.classifier.problem import Candidate, FoldLearner, Problem

_TREES_PER_FOLD = 40
_MOST_TRIED_COLUMNS = 40
_MOST_LEAVES = 2_000  # bounds the model file


@dataclass(frozen=True)
class Forest(FoldLearner):
    leaf: int
    """The fewest rows in a leaf."""

    def fit(self, problem: Problem, fold: int) -> ExtraTreesClassifier:
        dense, rng = problem.features.dense, np.random.default_rng([problem.seed, fold])
        rows = problem.training_rows(fold)
        forest = ExtraTreesClassifier(
            _TREES_PER_FOLD,
            max_features=min(dense.shape[1], round(2 * dense.shape[1] ** 0.5), _MOST_TRIED_COLUMNS),
            min_samples_leaf=self.leaf,
            max_leaf_nodes=_MOST_LEAVES,
            random_state=int(rng.integers(2**31)),
        )
        return forest.fit(dense[rows], problem.labels[rows], problem.weights[rows])

    def candidates(self, problem: Problem, forests: list[ExtraTreesClassifier]) -> list[Candidate]:
        out_of_fold = problem.out_of_fold([export_trees([forest], problem.n_classes) for forest in forests])
        name = f"extra trees, leaves of {self.leaf}"
        return [Candidate(name, "trees", "gini", export_trees(forests, problem.n_classes), out_of_fold, poll=True)]


def export_trees(forests: list[Any], n_classes: int) -> Trees:
    roots, children, column, threshold = [0], [], [], []
    for forest in forests:
        for tree in (estimator.tree_ for estimator in forest.estimators_):
            leaf = tree.children_left < 0
            below = np.column_stack([tree.children_left, tree.children_right])
            children.append(roots[-1] + np.where(leaf[:, None], np.arange(len(leaf))[:, None], below))
            column.append(np.where(leaf, forest.classes_[tree.value[:, 0].argmax(axis=1)], tree.feature))
            threshold.append(tree.threshold)
            roots.append(roots[-1] + len(leaf))
    return Trees(
        n_classes,
        np.array(roots[:-1], np.int32),
        np.concatenate(children, dtype=np.int32),
        np.concatenate(column, dtype=np.int32),
        np.concatenate(threshold, dtype=np.float32),
        floor=0.5 / _TREES_PER_FOLD,
    )
