"""`raoloss audit`: the predictions come from a file of another model's probabilities."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from raoloss.audit.evidence import Evidence, weigh_votes_alone
from raoloss.audit.probabilities import ColumnOrderWarning, weigh_probabilities
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import encode
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_parts, read_settings
from raoloss.review.history import History
from raoloss.tables.file import TableFile
from raoloss.tables.probabilities import read_probabilities
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.inputs import TrainingData
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, last_summary
from raoloss.workflow.pipeline import run_job
from raoloss.workflow.results import Predictions, Results


def audit_file(job: Job, progress: Progress = silent) -> Results:
    return run_job(job, _ProbabilityFile, progress)


class _ProbabilityFile:
    def __init__(self, job: Job, _: TableFile, data: TrainingData) -> None:
        assert job.probabilities is not None, "a job without them is a fit"
        self._path, self._data = job.probabilities, data
        self._classes, self._probabilities = read_probabilities(job.probabilities, data.labels, data.records)
        self._checksum = hashlib.sha256(self._probabilities.data).hexdigest()
        _check_not_stale(job, data, self._checksum)

    def predict(self, history: History, progress: Progress) -> Predictions:
        data, classes = self._data, self._classes
        originals = {row: label for row, label in history.originals.items() if label in ("", *classes)}
        labels = data.labels.replaced_texts(originals)
        given = annotations_as_texts(data.labels, originals) if isinstance(data.labels, VotedLabels) else labels
        evidence, notes = _weigh(given, self._probabilities, classes, self._path)
        predictions = Predictions(evidence, notes=notes, figures=lambda _: {"probabilities_sha256": self._checksum})
        return _with_features(predictions, data, labels, progress)


def from_votes_alone(data: TrainingData) -> Predictions:
    """What `fit` goes by for a file that has annotators' answers and nothing to train on."""
    assert isinstance(data.labels, VotedLabels), "the data has annotators"
    classes = np.array(list(data.labels.classes), dtype=object)
    votes = annotations_as_texts(data.labels, {}).votes(classes, len(data.others))
    votes.require_cross_checks()
    note = "There is no column to learn from, so no model was trained. The consensus is that of the votes alone."
    return Predictions(weigh_votes_alone(classes, votes), notes=[note])


def annotations_as_texts(labels: VotedLabels, originals: dict[int, str]) -> Annotations:
    """With the classes as texts, as the probabilities name them."""
    answers = labels.answers_as_given(originals).dropna(subset="label")
    return Annotations(answers.assign(label=answers["label"].astype(object).map(str)))


def _weigh(
    labels: np.ndarray | Annotations, probabilities: np.ndarray, classes: list[str], path: str
) -> tuple[Evidence, list[str]]:
    """Doubts about the probabilities become notes, except that columns in another order are an error."""
    try:
        evidence, doubts = weigh_probabilities(labels, probabilities, np.array(classes, dtype=object))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for doubt in doubts:
        if isinstance(doubt, ColumnOrderWarning):
            raise InputError(f"{path}: {doubt.problem} Give each column the name of its class.")
    return evidence, list(map(str, doubts))


def _check_not_stale(job: Job, data: TrainingData, checksum: str) -> None:
    """Probabilities that go by place would judge other records once the data is sorted."""
    are_unchanged = last_summary(job.out).get("probabilities_sha256") == checksum
    if are_unchanged and not job.overwrite and read_settings(job.out / EVIDENCE):
        old, new = read_parts(job.out / EVIDENCE, "keys")[1]["keys"], data.records.keys
        if np.isin(new[old != new], old).any():
            raise InputError(
                f"The rows of {data.name} have moved since the last audit, but those of {job.probabilities} have not. "
                "Put them in the same order, or give both an ID column. --overwrite goes ahead as they are."
            )


def _with_features(predictions: Predictions, data: TrainingData, labels: np.ndarray, progress: Progress) -> Predictions:
    """The features only help a review to learn which kinds of row are wrong, so an audit can do without."""
    if "image" in data.column_types.values() or not data.has_features:
        return predictions
    classes, codes = encode(labels)
    options: dict[str, Any] = {
        "column_types": data.column_types,
        "decimal": data.decimal,
        "date_order": data.date_order,
    }
    try:
        rows = read_rows(data.features, codes, classes, label_name=data.label, progress=progress, **options)
    except InputError as error:
        note = f"The review will learn from the probabilities alone. {error}"
        return replace(predictions, notes=[*predictions.notes, note])
    return replace(
        predictions,
        evidence=replace(predictions.evidence, grouping=rows.grouping),
        features=rows.features,
        schema=rows.reader.featurizer.schema if rows.reader.featurizer else None,
        notes=[*rows.notes, *predictions.notes],
    )
