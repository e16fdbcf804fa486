"""From a job's options and a table to a fitted classifier, and its score on `--test`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from raoloss.classifier import RobustClassifier
from raoloss.classifier.fitting import Fitted, fit_model
from raoloss.classifier.supervision import Supervision
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import to_array
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress
from raoloss.review.history import History
from raoloss.review.queue import drawn_sample, random_order
from raoloss.tables import Labels
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.inputs import HeldOutData, TrainingData, load_test_data, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.scoring import figures_on_test
from raoloss.workflow.seen_rows import out_of_sample
from raoloss.workflow.summary import column_uses

IMAGE_ENCODER = "facebook/dinov2-small"


def untrained_model(job: Job, data: TrainingData) -> RobustClassifier:
    classes = list(data.labels.classes.values())
    return RobustClassifier(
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


def train(model: RobustClassifier, data: TrainingData, history: History, progress: Progress) -> Fitted:
    given = _supervision(data, history)
    fitted = fit_model(model, data.features, None, given, None, data.groups, progress, is_screened=True)
    model.with_fitted(fitted)
    return fitted


def held_out_data(job: Job, data: TrainingData) -> HeldOutData | None:
    if not job.test:
        return None
    test = load_test_data(job.test, data, job.columns, replace(job.reading, sheet=job.test_sheet))
    return replace(test, features=with_image_paths(test.features, data.column_types, job.paths_from))


def about_model(fitted: Fitted, data: TrainingData, test: HeldOutData | None) -> dict[str, Any]:
    """The keys of the summary that follow from the fitted model."""
    model, evidence = fitted.model, fitted.audit.evidence
    assert evidence is not None, "a model that was just fitted has its evidence"
    found, notes = {}, list(model.schema.notes if model.schema else ())
    if test:
        features = model.reader.features(model.reader.table(test.features))
        chances = model.probabilities_from(features)
        chances, on_seen_rows = out_of_sample(model, evidence, fitted.rows.features, features, chances)
        found = figures_on_test(test.label_texts, chances, [str(name) for name in model.classes.tolist()])
        notes += [*test.notes, *on_seen_rows]
    return found | {"grouped_by": fitted.rows.grouped_by, "columns": column_uses(data, model.schema), "notes": notes}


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
