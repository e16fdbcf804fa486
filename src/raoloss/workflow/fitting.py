"""`raoloss fit`: the predictions come from training a model, each row's out of fold."""

import csv
import warnings
from functools import partial
from pkgutil import resolve_name
from typing import Any, Self

import numpy as np
import pandas as pd

from raoloss.audit.classes import Classes
from raoloss.audit.probabilities import audit_votes
from raoloss.audit.target import target_class
from raoloss.cells.names import listing
from raoloss.checks.screening import ColumnWarning
from raoloss.classifier.estimator import RobustEstimator
from raoloss.classifier.fitting import Fitted
from raoloss.errors import InputError
from raoloss.features.schema import NoFeaturesError
from raoloss.labels.annotations import Annotations
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.review.history import History
from raoloss.review.queue import drawn_sample, random_order
from raoloss.tables import Labels
from raoloss.tables.labels.votes import VotedLabels
from raoloss.workflow.evaluation.scoring import figures_on_test
from raoloss.workflow.evaluation.seen_rows import TrainingRows, notes_on_seen
from raoloss.workflow.job import Job
from raoloss.workflow.large_files.all_rows import write_all_rows
from raoloss.workflow.large_files.sampling import RandomSample
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.reading.held_out import HeldOutData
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


def _training(job: Job, data: LabelledData) -> Source:
    estimator, test, table = _estimator(job, data), HeldOutData(job, data) if job.test else None, data.table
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
            if data.labels.is_majority and not test:
                return _from_votes_alone(data)
            advice = "Name each feature in it, as in --type 'messages[1].content=text'."
            advice = f" Only the values named in {listing(table.replaced)} are read. {advice}" * bool(table.replaced)
            raise NoFeaturesError(f"{error}{advice}") from None
        model, evidence, features = estimator.fitted.model, estimator.audit_.evidence, estimator.fitted.rows.features
        notes, seen, figures = [*estimator.notes_, *model.schema.notes], TrainingRows(model, evidence, features), {}
        own, held_out = Rows(data.features, features, data.records.row_numbers), None
        if too_large and any(column.kind == "text" for column in model.schema.used):
            notes.append("Text is read as n-grams alone, since so large a file takes hours to embed. See --encoder.")
        if test:
            parsed, on_cells = test.read(model.schema)
            held_out = Rows(parsed, model.reader.features(parsed), parsed.index.to_numpy() + 1)
            predictions, is_seen = seen.predict(held_out.features)
            figures = figures_on_test(model.target, test.label_texts, predictions)
            notes += [*on_cells, *notes_on_seen(is_seen)]
        issues = data_issues(model.schema, own, held_out)
        all_rows = partial(write_all_rows, table, data, seen, progress) if isinstance(table, RandomSample) else None
        return Predictions(evidence, features, model.schema, notes, estimator, lambda _: figures, all_rows, issues)

    return predict


def _from_votes_alone(data: LabelledData) -> Predictions:
    classes = np.array(list(data.labels.classes), dtype=object)
    audit = audit_votes(data.labels.as_given({}, Classes()), classes, data.records.n_rows)
    note = "There is no column to learn from, so no model was trained. The consensus is that of the votes alone."
    assert audit.evidence is not None, "an audit of votes has its evidence"
    return Predictions(audit.evidence, notes=[note])


def _estimator(job: Job, data: LabelledData) -> Any:
    kind, encoder = data.labels.kind, job.encoder
    for field, of_kind in _OPTIONS_OF_ONE_KIND.items():
        if kind != of_kind and getattr(job, field) != getattr(Job, field):
            option = field.replace("_", "-")
            raise InputError(f"--{option} is for --target {of_kind}, but these labels were read as --target {kind}.")
    if encoder not in ("auto", "none") and (job.paths_from / encoder).is_dir():
        encoder = str(job.paths_from / encoder)
    options = {name: getattr(job, name) for name in ("tolerance", "loss", "finetune", "n_jobs", "device")}
    options |= {"encoder": encoder, "random_state": job.seed, "column_types": data.column_types, **data.notation}
    options |= {"label_space": _label_space(job, data.labels), "class_weight": _class_weight(job, data.labels)}
    public = resolve_name(target_class(kind).estimator)
    estimator = type(public.__name__, (public, _Keeping), {})()
    return estimator.set_params(**{name: options[name] for name in options.keys() & estimator.get_params()})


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


def _labels_and_answers(data: LabelledData, history: History) -> dict[str, Any]:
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
