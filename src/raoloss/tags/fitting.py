"""`RobustClassifier.fit` for tags: from a table and its tags to a model and an audit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator

from raoloss.cells.names import listing
from raoloss.classifier import inputs
from raoloss.classifier.baseline import Baseline
from raoloss.classifier.fitting import Fitted, plain_parameters, rows_and_folds, seed_of
from raoloss.classifier.model import Model
from raoloss.classifier.predictors import Tagger
from raoloss.classifier.supervision import values_and_answers
from raoloss.errors import InputError
from raoloss.labels.annotations import index_of
from raoloss.labels.codes import is_missing
from raoloss.progress import Progress
from raoloss.tags.learners import LEARNERS, TagProblem
from raoloss.tags.regression import fit_weights, weighted_sum
from raoloss.tags.target import Tags

_FOR_CLASSES = {"loss": "auto", "class_weight": None, "label_space": None, "estimators": None, "finetune": False}
_MOST_TAGS, _MOST_CELLS = 1_000, 30_000_000
_COMBINATIONS = 20


def fit_tags(
    settings: BaseEstimator, X: Any, y: Any, checks: tuple, sample_weight: Any, groups: Any, progress: Progress
) -> Fitted:
    """`checks` are the arguments of `fit` that hold a reviewer's answers."""
    if chosen := [name for name, plain in _FOR_CLASSES.items() if getattr(settings, name, plain) != plain]:
        raise InputError(f"These labels are tags, and {listing(chosen)} can be set only for classes.")
    given, answers = values_and_answers(target := Tags.of(y), y, inputs.as_table(X).shape[0], *checks)
    target = target.including([*given, *answers.labels])
    corrected = given.copy()
    corrected[answers.rows] = answers.labels
    first = np.where(is_missing(given), corrected, given)
    weights, seed = inputs.row_weights(sample_weight, ~is_missing(first)), seed_of(settings.random_state)
    rows, folds = rows_and_folds(settings, X, y, *_as_classes(target, first), weights, groups, seed, progress)

    problem = TagProblem(rows.features, target.marks(first).astype(np.float32), weights, folds, seed)
    tagger, predictions, threshold = _learn(problem, problem.targets, "Training", progress)
    evidence = replace(target, threshold=threshold).weigh(given, predictions, rows.grouping)
    evidence = replace(evidence, index=index_of(X, y), read_features=rows.reader)
    kernel = evidence.kernel(rows.features.dense, rows.features.sparse) if len(answers.rows) else None
    findings = evidence.findings(answers, kernel)
    if len(answers.rows):
        # The chances lean on the first model, so alone they would teach its mistakes too.
        problem = replace(problem, targets=(target.marks(corrected) + findings.chances) / 2)
        tagger, predictions, threshold = _learn(problem, findings.chances, "Training on the answers", progress)

    target = replace(target, threshold=threshold)
    baseline = Baseline.of(replace(evidence, target=target), rows.features, predictions.__getitem__)
    model = Model(target, rows.reader, tagger, plain_parameters(settings), baseline=baseline)
    return Fitted(model, findings.audit, pd.DataFrame(columns=["model", "agreement", "weight"]), rows)


def _as_classes(target: Tags, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The commonest combinations of tags, as class numbers and names. The other rows count as unlabelled."""
    if (n_tags := len(target.names)) > _MOST_TAGS or n_tags * len(values) > _MOST_CELLS:
        limits = f"{_MOST_TAGS:,} tags, and {_MOST_CELLS:,} for rows times tags"
        raise InputError(f"There are {n_tags:,} tags on {len(values):,} rows. The limits are {limits}.")
    texts = pd.Series(target.texts(values))
    commonest = texts[texts != ""].value_counts().index[: max(_COMBINATIONS, n_tags)]
    if len(commonest) < 2:
        raise InputError("Every row has the same tags, so there is nothing to learn.")
    return commonest.get_indexer(texts), commonest.to_numpy(object)


def _learn(problem: TagProblem, true: np.ndarray, stage: str, progress: Progress) -> tuple[Tagger, np.ndarray, float]:
    """The learners, pooled to fit the chances `true`; the out-of-fold probabilities; and their best threshold."""
    parts, scores, weights = [], [], problem.weights[:, None]
    for done, learner in enumerate(LEARNERS):
        progress(stage, done / len(LEARNERS))
        if learnt := learner(problem):
            parts += learnt[0]
            scores.append(learnt[1])
    progress(stage, 1.0)
    terms, prior = [*scores, 1, problem.base], [*[(1 / len(scores), 1, 0.2)] * len(scores), (0, 1, 1), (1, 0.01, 0.01)]
    fitted = fit_weights(terms, true, weights, prior)
    predictions = expit(weighted_sum(terms, fitted))
    predicted = (weights * (predictions > cut) for cut in np.arange(0.1, 0.55, 0.05))
    best_f1 = max(2 * np.vdot(some, true) / (some.sum() + np.sum(weights * true) + 1e-9) for some in predicted)
    # A tag raises the expected F1 if its probability is over half the best F1.
    return Tagger(parts, fitted[:-2], weighted_sum(terms[-2:], fitted[-2:])), predictions, max(float(best_f1) / 2, 0.1)
