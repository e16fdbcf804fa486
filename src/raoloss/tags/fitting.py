"""`RobustClassifier.fit` for tags: from a table and its tags to a model and an audit."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator

from raoloss.cells.names import listing
from raoloss.classifier import inputs
from raoloss.classifier.baseline import Baseline
from raoloss.classifier.fitting import Fitted, plain_parameters, rows_and_folds, seed_of
from raoloss.classifier.guard import may_be_worse
from raoloss.classifier.model import Model
from raoloss.classifier.predictors import Tagger
from raoloss.classifier.problem import Problem
from raoloss.classifier.supervision import values_and_answers
from raoloss.errors import InputError
from raoloss.labels.annotations import index_of
from raoloss.labels.codes import MISSING, is_missing
from raoloss.progress import Progress
from raoloss.tags.learners import LEARNERS, base_odds
from raoloss.tags.regression import fit_weights, weighted_sum
from raoloss.tags.target import Tags

_FOR_CLASSES = {"loss": "auto", "class_weight": None, "label_space": None, "estimators": None, "finetune": False}
_MOST_TAGS, _MOST_CELLS = 1_000, 30_000_000
_COMBINED_TAGS = 4


class _Pool(NamedTuple):
    tagger: Tagger
    predictions: np.ndarray
    """Out of fold: (rows, tags)."""
    threshold: float


def fit_tags(
    settings: BaseEstimator, X: Any, y: Any, checks: tuple, sample_weight: Any, groups: Any, progress: Progress
) -> Fitted:
    """`checks` are the arguments of `fit` that hold a reviewer's answers."""
    if chosen := [name for name, plain in _FOR_CLASSES.items() if getattr(settings, name, plain) != plain]:
        raise InputError(f"These labels are tags, and {listing(chosen)} can be set only for classes.")
    given, answers = values_and_answers(target := Tags.of(y), y, inputs.as_table(X).shape[0], *checks)
    target = target.including([*given, *answers.labels])
    if (n_tags := len(target.names)) > _MOST_TAGS or n_tags * len(given) > _MOST_CELLS:
        limits = f"{_MOST_TAGS:,} tags, and {_MOST_CELLS:,} for rows times tags"
        raise InputError(f"There are {n_tags:,} tags on {len(given):,} rows. The limits are {limits}.")
    corrected = given.copy()
    corrected[answers.rows] = answers.labels
    marks, labelled = target.marks(np.where(is_missing(given), corrected, given)), ~is_missing(corrected)
    weights, seed = inputs.row_weights(sample_weight, labelled), seed_of(settings.random_state)
    rows, folds = rows_and_folds(settings, X, y, *_as_classes(marks, labelled), weights, groups, seed, progress)

    problem = Problem(rows.features, marks.astype(np.float32), n_tags, weights, folds, seed)
    pool = _learn(problem, problem.labels, "Training", progress)
    evidence = replace(target, threshold=pool.threshold).weigh(given, pool.predictions, rows.grouping)
    evidence = replace(evidence, index=index_of(X, y), read_features=rows.reader)
    kernel = evidence.kernel(rows.features.dense, rows.features.sparse) if len(answers.rows) else None
    findings = evidence.findings(answers, kernel)
    if len(answers.rows):
        # The chances lean on the first model, so alone they would teach its mistakes too.
        problem = replace(problem, labels=(target.marks(corrected) + findings.chances) / 2)
        retrained = _learn(problem, findings.chances, "Training on the answers", progress)
        pool = _safer(pool, retrained, findings.chances, weights > 0)

    target = replace(target, threshold=pool.threshold)
    baseline = Baseline.of(replace(evidence, target=target), pool.predictions.__getitem__)
    model = Model(target, rows.reader, pool.tagger, plain_parameters(settings), baseline=baseline)
    return Fitted(model, findings.audit, pd.DataFrame(columns=["model", "agreement", "weight"]), rows)


def _as_classes(marks: np.ndarray, labelled: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The combinations of the few tags that vary most, as class numbers and classes. Those of all may each be rare."""
    if not (variances := marks[labelled].var(axis=0)).any():
        raise InputError("Every row has the same tags, so there is nothing to learn.")
    chosen = marks[:, np.argsort(-variances, kind="stable")[:_COMBINED_TAGS]]
    combinations, codes = np.unique(chosen @ 2 ** np.arange(chosen.shape[1]), return_inverse=True)
    return np.where(labelled, codes, MISSING), np.array([f"tag combination {number}" for number in combinations])


def _learn(problem: Problem, true: np.ndarray, stage: str, progress: Progress) -> _Pool:
    """The learners, pooled to fit the chances `true`."""
    parts, scores, weights = [], [], problem.weights[:, None]
    for done, learner in enumerate(LEARNERS):
        progress(stage, done / len(LEARNERS))
        if learnt := learner(problem):
            parts += learnt[0]
            scores.append(learnt[1].astype(np.float32))
    progress(stage, 1.0)
    terms, prior = (
        [*scores, 1, base_odds(problem)],
        [*[(1 / len(scores), 1, 0.3)] * len(scores), (0, 1, 1), (1, 0.01, 0.01)],
    )
    fitted = fit_weights(terms, true, weights, prior)
    predictions = expit(weighted_sum(terms, fitted))
    tagger = Tagger(parts, fitted[:-2], weighted_sum(terms[-2:], fitted[-2:]))
    return _Pool(tagger, predictions, _best_threshold(predictions, true, problem.weights))


def _safer(first: _Pool, retrained: _Pool, true: np.ndarray, usable: np.ndarray) -> _Pool:
    """By micro F1, which a predicted tag raises if its chance `true` is over half of the F1."""
    before, after = (one.predictions[usable] > one.threshold for one in (first, retrained))
    size = before.sum() + (true := true[usable]).sum() + 1e-9
    worth = 2 * true - 2 * true.sum(where=before) / size
    return first if may_be_worse(np.where(after, worth, -worth)[after != before], size) else retrained


def _best_threshold(predictions: np.ndarray, true: np.ndarray, weights: np.ndarray) -> float:
    """For micro F1. Missed tags lower all probabilities alike, and this with them."""
    cuts, sizes = np.arange(0.5, 0.09, -0.02), true.sum(axis=1)
    masks = (predictions > cut for cut in cuts)
    scores = [weights @ true.sum(axis=1, where=mask) / (weights @ (mask.sum(axis=1) + sizes) + 1e-9) for mask in masks]
    return float(cuts[np.array(scores) >= 0.99 * max(scores)].mean())  # the peak is flat, and its top is chance
