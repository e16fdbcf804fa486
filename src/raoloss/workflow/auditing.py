"""`raoloss audit`: the sheet, the report and the summary from another model's probabilities."""

import hashlib
import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from raoloss.audit import audit_labels
from raoloss.audit.evidence import weigh_votes_alone
from raoloss.audit.probabilities import ColumnOrderWarning
from raoloss.classifier.rows import Rows, read_rows
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import encode
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_parts
from raoloss.tables.probabilities import read_probabilities
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.inputs import TrainingData, load_job_data
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, last_summary
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.summary import column_uses


def audit_file(job: Job, progress: Progress = silent) -> Results:
    assert job.probabilities is not None, "a job without them is a fit"
    progress("Reading", 0)
    data = load_job_data(job)
    classes, probabilities = read_probabilities(job.probabilities, data.labels, data.records)
    checksum = hashlib.sha256(probabilities.data).hexdigest()
    _check_not_stale(job, data, checksum)
    with gathered_answers(job, data, trains=False) as answers:
        labels = data.labels.texts.copy()
        originals = {row: label for row, label in answers.history.originals.items() if label in ("", *classes)}
        labels[list(originals)] = list(originals.values())
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            warnings.simplefilter("error", ColumnOrderWarning)
            try:
                voted = data.labels if isinstance(data.labels, VotedLabels) else None
                given = annotations_as_texts(voted, originals) if voted else labels
                evidence = audit_labels(given, probabilities, np.array(classes, dtype=object)).evidence
            except ColumnOrderWarning as warning:
                advice = "Give each column the name of its class."
                raise InputError(f"{job.probabilities}: {warning.problem} {advice}") from None
            except InputError as error:
                raise InputError(f"{job.probabilities}: {error}") from None
        notes = [str(warning.message) for warning in caught or () if warning.category is UserWarning]
        assert evidence is not None, "an audit of labels has its evidence"
        rows = _read_rows(data, labels, notes)
        progress("Reading", 1)
        featurizer = rows.reader.featurizer if rows else None
        found: dict[str, Any] = {"test_rows": 0, "test_accuracy": None, "notes": notes, "grouped_by": []}
        found["probabilities_sha256"] = checksum
        found["columns"] = column_uses(data, featurizer.schema if featurizer else None)
        if rows:
            evidence = replace(evidence, grouping=rows.grouping)
        return write_results(job, data, answers, evidence, rows.features if rows else None, None, found)


def audit_votes(job: Job, data: TrainingData) -> Results:
    """What `fit` does for a file that has annotators' answers and nothing to train on."""
    assert isinstance(data.labels, VotedLabels), "the data has annotators"
    if job.test:
        raise InputError(f"{data.name} has no column to learn from, so there is no model for --test to score.")
    with gathered_answers(job, data, trains=False) as answers:
        classes = np.array(list(data.labels.classes), dtype=object)
        votes = annotations_as_texts(data.labels, {}).votes(classes, len(data.others))
        votes.require_cross_checks()
        notes = ["There is no column to learn from, so no model was trained. The consensus is that of the votes alone."]
        found: dict[str, Any] = {"test_rows": 0, "test_accuracy": None, "notes": notes, "grouped_by": []}
        found["columns"] = column_uses(data, None)
        return write_results(job, data, answers, weigh_votes_alone(classes, votes), None, None, found)


def annotations_as_texts(labels: VotedLabels, originals: dict[int, str]) -> Annotations:
    """With the classes as texts, as the probabilities name them."""
    answers = labels.answers_as_given(originals).dropna(subset="label")
    return Annotations(answers.assign(label=answers["label"].astype(object).map(str)))


def _check_not_stale(job: Job, data: TrainingData, checksum: str) -> None:
    """Probabilities that go by place would judge other records once the data is sorted."""
    if not job.overwrite and last_summary(job.out).get("probabilities_sha256") == checksum:
        old, new = read_parts(job.out / EVIDENCE, "keys")[1]["keys"], data.records.keys
        if np.isin(new[old != new], old).any():
            raise InputError(
                f"The rows of {data.name} have moved since the last audit, but those of {job.probabilities} have not. "
                "Put them in the same order, or give both an ID column. --overwrite goes ahead as they are."
            )


def _read_rows(data: TrainingData, labels: np.ndarray, notes: list[str]) -> Rows | None:
    """The features only help a review to learn which kinds of row are wrong, so an audit can do without."""
    if "image" in data.column_types.values() or not data.has_features:
        return None
    classes, codes = encode(labels)
    options: dict[str, Any] = {
        "column_types": data.column_types,
        "decimal": data.decimal,
        "date_order": data.date_order,
    }
    try:
        return read_rows(data.features, codes, classes, is_screened=True, **options)
    except InputError as error:
        notes.append(f"The review will learn from the probabilities alone. {error}")
        return None
