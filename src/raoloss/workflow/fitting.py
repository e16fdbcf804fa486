"""`raoloss fit`: the predictions come from training a model, each row's out of fold."""

import csv
import warnings
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from raoloss.checks.screening import ColumnWarning
from raoloss.classifier import RobustClassifier
from raoloss.classifier.estimator import RobustEstimator
from raoloss.classifier.fitting import Fitted
from raoloss.errors import InputError
from raoloss.features.schema import NoFeaturesError
from raoloss.labels.annotations import Annotations
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.regression.estimator import RobustRegressor
from raoloss.review.history import History
from raoloss.review.queue import drawn_sample, random_order
from raoloss.tables import Labels
from raoloss.tables.file import TableFile
from raoloss.tables.labels.votes import VotedLabels
from raoloss.workflow.auditing import from_votes_alone
from raoloss.workflow.evaluation.metrics import figures_by_target
from raoloss.workflow.evaluation.scoring import figures_on_test
from raoloss.workflow.evaluation.seen_rows import TrainingRows
from raoloss.workflow.job import Job
from raoloss.workflow.large_files.all_rows import write_all_rows
from raoloss.workflow.large_files.sampling import RandomSample
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.reading.column_defaults import advice_on_features
from raoloss.workflow.reading.inputs import TrainingData, load_test_data, with_image_paths
from raoloss.workflow.writing.data_issues import Rows, data_issues
from raoloss.workflow.writing.results import Predictions, Results

_OPTIONS_OF_ONE_KIND = {"tolerance": "number"} | dict.fromkeys(
    ("loss", "class_weight", "hierarchy", "order", "finetune"), "class"
)


def fit_file(job: Job, progress: Progress = silent) -> Results:
    return run_job(job, _training, progress)


class _Keeping(RobustEstimator):
    """It keeps the features of its training rows, which the run stores for its review."""

    def with_fitted(self, fitted: Fitted) -> Self:
        self.fitted = fitted
        return super().with_fitted(fitted)


class _Classifier(RobustClassifier, _Keeping):
    pass


class _Regressor(RobustRegressor, _Keeping):
    pass


def _training(job: Job, table: TableFile, data: TrainingData) -> Source:
    reading, estimator = replace(job.reading, sheet=job.test_sheet), _estimator(job, data)
    test = load_test_data(job.test, data, job.columns, reading) if job.test else None
    # The choice of an encoder sees only the sample, but every row of the file would have to be embedded.
    too_large = isinstance(table, RandomSample) and job.encoder == "auto" and "image" not in data.column_types.values()
    if too_large:
        estimator.set_params(encoder=None)

    def predict(history: History, progress: Progress) -> Predictions:
        given = _labels_and_answers(data, history)
        try:
            with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # `notes_` says the same
                estimator.fit(data.features, groups=data.groups, progress=progress, **given)
        except NoFeaturesError as error:
            if test or not data.labels.is_majority:
                raise NoFeaturesError(f"{error} {advice_on_features(table)}".strip()) from None
            return from_votes_alone(data)
        model, evidence, features = estimator.fitted.model, estimator.audit_.evidence, estimator.fitted.rows.features
        assert evidence is not None, "a model that was just fitted has its evidence"
        assert model.schema is not None, "and one that was fitted on a table has its columns"
        notes, seen, figures = [*estimator.notes_, *model.schema.notes], TrainingRows(model, evidence, features), {}
        own, held_out = Rows(data.features, features, data.records.row_numbers), None
        if too_large and any(column.kind == "text" for column in model.schema.used):
            notes.append("Text is read as n-grams alone, since so large a file takes hours to embed. See --encoder.")
        if test:
            parsed, on_cells = test.read(model.schema)
            parsed = with_image_paths(parsed, data.column_types, job.paths_from)
            held_out = Rows(parsed, model.reader.features(parsed), parsed.index.to_numpy() + 1)
            probabilities, on_seen_rows = seen.predict(held_out.features)
            if data.labels.kind == "class":
                figures = figures_on_test(test.label_texts, probabilities, list(map(str, model.classes.tolist())))
            else:
                figures = figures_by_target(model.target, model.target.parsed(test.label_texts), probabilities)
            notes += [*on_cells, *on_seen_rows]
        issues = data_issues(model.schema, own, held_out)
        predictions = Predictions(evidence, features, model.schema, notes, estimator, lambda _: figures, issues=issues)
        if isinstance(table, RandomSample):
            return replace(predictions, all_rows=partial(write_all_rows, table, data, seen, job.paths_from, progress))
        return predictions

    return predict


def _estimator(job: Job, data: TrainingData) -> _Keeping:
    kind, encoder = data.labels.kind, job.encoder
    for field, of_kind in _OPTIONS_OF_ONE_KIND.items():
        if kind != of_kind and getattr(job, field) != getattr(Job, field):
            option = field.replace("_", "-")
            raise InputError(f"--{option} is for --target {of_kind}, but these labels were read as --target {kind}.")
    if encoder not in ("auto", "none") and (job.paths_from / encoder).is_dir():
        encoder = str(job.paths_from / encoder)
    shared: dict[str, Any] = {"encoder": encoder, "n_jobs": job.n_jobs, "device": job.device, "random_state": job.seed}
    shared |= {"column_types": data.column_types, "decimal": data.decimal, "date_order": data.date_order}
    if kind == "number":
        return _Regressor(job.tolerance, **shared)
    space, weights = _label_space(job, data.labels), _class_weight(job, data.labels)
    return _Classifier(loss=job.loss, class_weight=weights, label_space=space, finetune=job.finetune, **shared)


def _label_space(job: Job, labels: Labels) -> LabelSpace | None:
    classes = list(labels.classes.values())
    if job.order is None:
        return LabelSpace.from_hierarchy(job.hierarchy, classes) if job.hierarchy else None
    if job.hierarchy:
        raise InputError("Pass --order or --hierarchy, not both.")
    named = [labels.find(typed) for typed in next(csv.reader([job.order], skipinitialspace=True))]
    if unplaced := [name for name in labels.classes if named.count(name) != 1]:
        raise InputError(
            f"--order must name each class once, with commas between, but does not name {unplaced[0]!r} once."
        )
    return LabelSpace.from_order(labels.value_of(name) for name in named if name)


def _class_weight(job: Job, labels: Labels) -> str | dict[Any, float] | None:
    if job.class_weight is None or isinstance(job.class_weight, str):
        return job.class_weight
    weights = {}
    for typed, weight in job.class_weight.items():
        if (name := labels.find(typed)) is None:
            raise InputError(f"--class-weight: {typed!r} is not a class. {labels.hint(typed)}")
        weights[labels.value_of(name)] = weight
    return weights


def _labels_and_answers(data: TrainingData, history: History) -> dict[str, Any]:
    """The arguments of `fit` that hold the labels as they were first given, and the reviewers' answers."""
    rows, original = np.arange(len(data.features)), data.labels.replaced(history.originals)
    order = random_order(history.draws(data.records), pd.notna(original).to_numpy())
    sample = np.isin(rows, drawn_sample(order, np.isin(rows, list(history.answers))))
    corrected, verified = data.labels.replaced(history.told), np.isin(rows, list(history.told))
    if not isinstance(data.labels, VotedLabels):
        y = corrected.rename(data.label)
        return {"y": y, "verified": verified, "random_sample": sample, "original_labels": original}
    annotations = Annotations(data.labels.answers_as_given(history.originals))
    return {"y": annotations, "verified": corrected.astype(object).where(verified, None), "random_sample": sample}
