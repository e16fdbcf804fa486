"""`raoloss fit`: from a table with wrong labels to a model, a review sheet, a report and a summary."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from raoloss.classifier import RobustClassifier
from raoloss.classifier.fitting import fit_model
from raoloss.classifier.supervision import Supervision
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import to_array
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.review.history import History
from raoloss.review.queue import drawn_sample, random_order
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.auditing import audit_votes
from raoloss.workflow.inputs import HeldOutData, TrainingData, load_job_data, load_test_data, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.summary import column_uses

IMAGE_ENCODER = "facebook/dinov2-small"


def fit_file(job: Job, progress: Progress = silent) -> Results:
    progress("Reading", 0)
    data = load_job_data(job)
    if data.labels.is_majority and not data.has_features:
        return audit_votes(job, data)
    test_reading = replace(job.reading, sheet=job.test_sheet)
    test = load_test_data(job.test, data, job.columns, test_reading) if job.test else None
    if test:
        test = replace(test, features=with_image_paths(test.features, data.column_types, job.paths_from))
    model = _untrained_model(job, data)
    with gathered_answers(job, data, trains=True) as answers:
        progress("Reading", 1)
        given = _supervision(data, answers.history)
        fitted = fit_model(model, data.features, None, given, None, data.groups, progress, is_screened=True)
        model.with_fitted(fitted)

        progress("Writing", 0)
        evidence, schema = model.audit_.evidence, model.schema_
        assert evidence is not None, "a model that was just fitted has its evidence"
        found = _test_result(model, test) | {"grouped_by": model.grouped_by_, "columns": column_uses(data, schema)}
        found["notes"] = [*(schema.notes if schema else ()), *(test.notes if test else ())]
        results = write_results(job, data, answers, evidence, fitted.rows.features, model, found)
    progress("Writing", 1)
    return results


def _untrained_model(job: Job, data: TrainingData) -> RobustClassifier:
    classes = list(data.labels.classes.values())
    return RobustClassifier(
        loss=job.loss,
        label_space=LabelSpace.from_hierarchy(job.hierarchy, classes) if job.hierarchy else None,
        encoder=_encoder(job) or (IMAGE_ENCODER if "image" in data.column_types.values() else None),
        column_types=data.column_types,
        decimal=data.decimal,
        date_order=data.date_order,
        device=job.device,
        random_state=job.seed,
    )


def _encoder(job: Job) -> str | None:
    return str(job.paths_from / job.encoder) if job.encoder and (job.paths_from / job.encoder).is_dir() else job.encoder


def _supervision(data: TrainingData, history: History) -> Supervision:
    """The labels as they were first given, and the reviewers' answers."""
    rows, original = np.arange(len(data.features)), data.labels.replaced(history.originals)
    order = random_order(history.draws(data.records), pd.notna(original).to_numpy())
    sample = np.isin(rows, drawn_sample(order, np.isin(rows, list(history.answers))))
    corrected, verified = data.labels.replaced(history.told), np.isin(rows, list(history.told))
    if not isinstance(data.labels, VotedLabels):
        return Supervision.from_verified(to_array(corrected), verified, sample, original)
    annotations = Annotations(data.labels.answers_as_given(history.originals))
    return Supervision.from_annotations(
        annotations, len(rows), None, corrected.astype(object).where(verified, None), sample
    )


def _test_result(model: RobustClassifier, test: HeldOutData | None) -> dict[str, Any]:
    if test is None:
        return {"test_rows": 0, "test_accuracy": None}
    predicted = [str(label) for label in model.predict(test.features).tolist()]
    return {"test_rows": len(predicted), "test_accuracy": float(np.mean(np.equal(predicted, test.label_texts)))}
