"""`raoloss fit`: the predictions come from training a classifier, each row's out of fold."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.checks.screening import ColumnWarning
from raoloss.classifier import RobustClassifier
from raoloss.classifier.fitting import Fitted
from raoloss.errors import InputError
from raoloss.features.schema import NoFeaturesError, Schema
from raoloss.labels.annotations import Annotations
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.review.history import History
from raoloss.review.queue import drawn_sample, random_order
from raoloss.shell import quoted
from raoloss.tables import Labels
from raoloss.tables.file import TableFile
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.all_rows import AllRows
from raoloss.workflow.auditing import from_votes_alone
from raoloss.workflow.column_defaults import advice_on_features
from raoloss.workflow.inputs import HeldOutData, TrainingData, load_test_data, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.pipeline import run_job
from raoloss.workflow.results import Predictions, Results
from raoloss.workflow.sampling import RandomSample
from raoloss.workflow.scoring import figures_on_test
from raoloss.workflow.seen_rows import TrainingRows

IMAGE_ENCODER = "facebook/dinov2-small"


def fit_file(job: Job, progress: Progress = silent) -> Results:
    return run_job(job, _Training, progress)


class _Classifier(RobustClassifier):
    """It keeps the features of its training rows, which the run stores for its review."""

    def with_fitted(self, fitted: Fitted) -> Self:
        self.fitted = fitted
        return super().with_fitted(fitted)


class _Training:
    def __init__(self, job: Job, table: TableFile, data: TrainingData) -> None:
        reading = replace(job.reading, sheet=job.test_sheet)
        self._test = load_test_data(job.test, data, job.columns, reading) if job.test else None
        self._table = table
        self._job, self._data, self._classifier = job, data, _classifier(job, data)

    def predict(self, history: History, progress: Progress) -> Predictions:
        job, data, test, classifier = self._job, self._data, self._test, self._classifier
        try:
            with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # `notes_` says the same
                classifier.fit(
                    data.features, groups=data.groups, progress=progress, **_labels_and_answers(data, history)
                )
        except NoFeaturesError as error:
            if test or not data.labels.is_majority:
                raise NoFeaturesError(f"{error} {advice_on_features(self._table)}".strip()) from None
            return from_votes_alone(data)
        evidence, schema = classifier.audit_.evidence, classifier.schema_
        assert evidence is not None, "a model that was just fitted has its evidence"
        assert schema is not None, "and one that was fitted on a table has its columns"
        figures, on_test = _score(job, classifier.fitted, schema, test) if test else ({}, [])
        predictions = Predictions(
            evidence,
            classifier.fitted.rows.features,
            schema,
            notes=[*classifier.notes_, *_annotator_hint(schema, data), *schema.notes, *on_test],
            grouped_by=classifier.grouped_by_,
            classifier=classifier,
            figures=lambda _: figures,
        )
        table = self._table
        return self._with_all_rows(predictions, table, progress) if isinstance(table, RandomSample) else predictions

    def _with_all_rows(self, predictions: Predictions, sample: RandomSample, progress: Progress) -> Predictions:
        fitted, notes = self._classifier.fitted, list(predictions.notes)
        columns = self._job.columns
        is_drawn_by = len(predictions.grouped_by) == 1 and (
            columns.group or self._data.id_column in predictions.grouped_by
        )
        if predictions.grouped_by and (sample.splits_groups or not is_drawn_by):
            notes.append(
                f"Rows outside the sample may share their {listing(predictions.grouped_by)} with rows that the model "
                "learnt from, which can hide their errors. With --group, groups that are small enough are drawn whole."
            )
        seen = TrainingRows(fitted.model, predictions.evidence, fitted.rows.features)
        all_rows = AllRows(sample, self._data, fitted.model, seen, self._job.paths_from, progress)
        return replace(predictions, notes=notes, all_rows=all_rows)


def _classifier(job: Job, data: TrainingData) -> _Classifier:
    classes = list(data.labels.classes.values())
    return _Classifier(
        loss=job.loss,
        class_weight=_class_weight(job, data.labels),
        label_space=LabelSpace.from_hierarchy(job.hierarchy, classes) if job.hierarchy else None,
        encoder=_encoder(job) or (IMAGE_ENCODER if "image" in data.column_types.values() else None),
        column_types=data.column_types,
        decimal=data.decimal,
        date_order=data.date_order,
        n_jobs=job.n_jobs,
        device=job.device,
        random_state=job.seed,
    )


def _class_weight(job: Job, labels: Labels) -> str | dict[Any, float] | None:
    if job.class_weight is None or isinstance(job.class_weight, str):
        return job.class_weight
    weights = {}
    for typed, weight in job.class_weight.items():
        if (name := labels.find(typed)) is None:
            raise InputError(f"--class-weight: {typed!r} is not a class. {labels.hint(typed)}")
        weights[labels.value_of(name)] = weight
    return weights


def _encoder(job: Job) -> str | None:
    return str(job.paths_from / job.encoder) if job.encoder and (job.paths_from / job.encoder).is_dir() else job.encoder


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


def _annotator_hint(schema: Schema, data: TrainingData) -> list[str]:
    names = [column.name for column in schema.columns if column.reason == "names the labeller"]
    if len(names) != 1 or isinstance(data.labels, VotedLabels):
        return []
    return [f"With --annotator {quoted(names[0])}, raoloss learns who errs and how, and finds more errors."]


def _score(job: Job, fitted: Fitted, schema: Schema, test: HeldOutData) -> tuple[dict[str, Any], list[str]]:
    """The figures on --test, and notes."""
    model, evidence = fitted.model, fitted.audit.evidence
    assert evidence is not None, "a model that was just fitted has its evidence"
    parsed, notes = test.read(schema)
    features = model.reader.features(
        with_image_paths(parsed, {one.name: one.kind for one in schema.used}, job.paths_from)
    )
    probabilities = model.probabilities_from(features)
    probabilities, on_seen_rows = TrainingRows(model, evidence, fitted.rows.features).for_scoring(
        features, probabilities
    )
    classes = [str(name) for name in model.classes.tolist()]
    return figures_on_test(test.label_texts, probabilities, classes), [*notes, *on_seen_rows]
