"""`RobustRegressor.fit`: from a table and its numbers to a model and an audit."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from raoloss.classifier import inputs
from raoloss.classifier.baseline import Baseline
from raoloss.classifier.fitting import Fitted, plain_parameters, rows_and_folds, seed_of
from raoloss.classifier.model import Model
from raoloss.classifier.problem import Problem
from raoloss.classifier.supervision import values_and_answers
from raoloss.errors import InputError
from raoloss.labels.annotations import index_of
from raoloss.labels.codes import MISSING
from raoloss.progress import Progress
from raoloss.regression.answers import few_columns
from raoloss.regression.learning import first_weights, learn, trusted, with_range
from raoloss.regression.target import Numbers

_RANGES = 10


def fit_numbers(settings: BaseEstimator, X: Any, y: Any, checks: tuple, groups: Any, progress: Progress) -> Fitted:
    """`checks` are the arguments of `fit` that hold a reviewer's answers."""
    target, n_rows = Numbers(tolerance=settings.tolerance), inputs.as_table(X).shape[0]
    column = y if isinstance(y, pd.Series) else inputs.label_column(y, n_rows)
    given, answers = values_and_answers(target, column, n_rows, *checks)
    first = given.copy()
    first[answers.rows] = np.where(np.isnan(given[answers.rows]), answers.labels, given[answers.rows])
    ranges, seed = _as_classes(first), seed_of(settings.random_state)
    weights = np.isfinite(first).astype(np.float32)
    rows, folds = rows_and_folds(settings, X, y, *ranges, weights, groups, seed, progress)

    features = rows.features
    columns = few_columns(n_rows, features.dense[:, features.unranked], features.sparse)
    problem = Problem(features, np.where(np.isnan(first), np.nanmedian(first), first), 1, weights, folds, seed)
    doubted, knee = first_weights(problem, columns, progress)
    learnt = learn(replace(problem, weights=doubted), knee, progress)
    evidence = target.weigh(given, learnt.out_of_fold[:, None], rows.grouping, columns)
    evidence = replace(evidence, index=index_of(X, y), read_features=rows.reader)
    kernel = evidence.kernel(features.dense, features.sparse) if len(answers.rows) else None
    findings = evidence.findings(answers, kernel)
    if len(answers.rows):
        values = np.where(findings.verified, findings.labels, problem.labels + findings.revised.change)
        weights = trusted(weights, np.where(findings.verified, 0, findings.revised.gross))
        learnt = learn(replace(problem, labels=values, weights=weights), knee, progress)

    ranged = with_range(replace(problem, weights=doubted), learnt.blend, findings.ranges, knee, findings.least)
    baseline = Baseline.of(evidence, evidence.out_of_fold)
    model = Model(evidence.target, rows.reader, ranged, plain_parameters(settings), baseline=baseline)
    return Fitted(model, findings.audit, learnt.trials, rows)


def _as_classes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranges of about equally many values, as class numbers and names."""
    known = values[~np.isnan(values)]
    if not len(known):
        raise InputError("Input y contains NaN or nothing in every row: there is no number to learn from")
    if not np.ptp(known):
        rows = f"all {len(known):,} rows that have one" if len(known) > 1 else "its 1 sample"
        raise InputError(f"The target is {known[0]:g} in {rows}, so there is nothing to learn.")
    ends = np.unique(np.r_[known.min(), np.quantile(known, np.arange(1, _RANGES + 1) / _RANGES, method="higher")])
    ends = ends[int(np.sum(known == ends[0]) * _RANGES < len(known) and len(ends) > 2) :]
    return np.where(np.isnan(values), MISSING, ends.searchsorted(values)), np.array([f"up to {end}" for end in ends])
