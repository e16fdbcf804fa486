"""Extremely randomised trees. They judge a row by its neighbours, which makes them the steadiest under heavy noise."""

import numpy as np
from sklearn.tree import ExtraTreeClassifier

from raoloss.classifier.predictors import Trees
from raoloss.classifier.problem import Candidate, Problem

_TREES_PER_FOLD = 30
_LEAF_ROWS = 4  # fully grown trees would memorise every wrong label
_MOST_TRIED_COLUMNS = 40
_ROWS_PER_TREE = 2_500  # bounds the time, and the model file


def grow_forest(problem: Problem) -> Candidate:
    forests = [_grow_fold(problem, fold) for fold in range(len(problem.folds))]
    joined, out_of_fold = Trees.joined(forests), problem.out_of_fold(forests)
    return Candidate("extra trees", "trees", "gini", joined, out_of_fold, predicts_noisy_labels=True)


def _grow_fold(problem: Problem, fold: int) -> Trees:
    dense = problem.features.dense[:, : problem.features.dense.shape[1] - sum(problem.features.embedded)]
    rows, rng = problem.training_rows(fold), np.random.default_rng([problem.seed, fold])
    tried, trees = min(dense.shape[1], round(2 * dense.shape[1] ** 0.5), _MOST_TRIED_COLUMNS), []
    for _ in range(_TREES_PER_FOLD):
        some = np.sort(rng.choice(rows, min(len(rows), _ROWS_PER_TREE), replace=False))
        tree = ExtraTreeClassifier(max_features=tried, min_samples_leaf=_LEAF_ROWS, random_state=rng.integers(2**31))
        tree.fit(dense[some], problem.labels[some], problem.weights[some], check_input=False)
        # It is exported at once, since scikit-learn keeps a number for every node and class.
        trees.append(export_tree(tree, problem.n_classes))
    return Trees.joined(trees)


def export_tree(estimator: ExtraTreeClassifier, n_classes: int) -> Trees:
    tree = estimator.tree_
    is_leaf, below = tree.children_left < 0, np.column_stack([tree.children_left, tree.children_right])
    return Trees(
        n_classes,
        roots=np.zeros(1, np.int32),
        children=np.where(is_leaf[:, None], np.arange(len(is_leaf))[:, None], below).astype(np.int32),
        column=np.where(is_leaf, estimator.classes_[tree.value[:, 0].argmax(axis=1)], tree.feature).astype(np.int32),
        threshold=tree.threshold.astype(np.float32),
        floor=0.5 / _TREES_PER_FOLD,
    )
