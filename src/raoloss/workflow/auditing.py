"""`raoloss audit`: the sheet, the report and the summary from another model's probabilities."""

import hashlib
import warnings
from dataclasses import replace

import numpy as np

from raoloss.audit import audit_labels
from raoloss.audit.evidence import Evidence, weigh_votes_alone
from raoloss.audit.probabilities import ColumnOrderWarning
from raoloss.classifier.rows import Rows, read_rows
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import encode
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_parts, read_settings
from raoloss.tables.probabilities import read_probabilities
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.inputs import TrainingData, job_data
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, last_summary
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.summary import column_uses


def audit_file(job: Job, progress: Progress = silent) -> Results:
    assert job.probabilities is not None, "a job without them is a fit"
    progress("Reading", 0)
    with job.open_data() as table:
        data = job_data(job, table)
    classes, probabilities = read_probabilities(job.probabilities, data.labels, data.records)
    checksum = hashlib.sha256(probabilities.data).hexdigest()
    _check_not_stale(job, data, checksum)
    with gathered_answers(job, data, trains=False) as answers:
        originals = {row: label for row, label in answers.history.originals.items() if label in ("", *classes)}
        labels = data.labels.replaced_texts(originals)
        given = annotations_as_texts(data.labels, originals) if isinstance(data.labels, VotedLabels) else labels
        evidence, notes = _weigh(given, probabilities, classes, job.probabilities)
        rows = _read_rows(data, labels, notes)
        progress("Reading", 1)
        featurizer = rows.reader.featurizer if rows else None
        columns = column_uses(data, featurizer.schema if featurizer else None)
        found = {"notes": notes, "columns": columns, "probabilities_sha256": checksum}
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
        found = {"notes": notes, "columns": column_uses(data, None)}
        return write_results(job, data, answers, weigh_votes_alone(classes, votes), None, None, found)


def annotations_as_texts(labels: VotedLabels, originals: dict[int, str]) -> Annotations:
    """With the classes as texts, as the probabilities name them."""
    answers = labels.answers_as_given(originals).dropna(subset="label")
    return Annotations(answers.assign(label=answers["label"].astype(object).map(str)))


def _weigh(
    labels: np.ndarray | Annotations, probabilities: np.ndarray, classes: list[str], path: str
) -> tuple[Evidence, list[str]]:
    """The warnings of `audit_labels` become notes, except that columns in another order are an error."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        warnings.simplefilter("error", ColumnOrderWarning)
        try:
            evidence = audit_labels(labels, probabilities, np.array(classes, dtype=object)).evidence
        except ColumnOrderWarning as warning:
            raise InputError(f"{path}: {warning.problem} Give each column the name of its class.") from None
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    assert evidence is not None, "an audit of labels has its evidence"
    return evidence, [str(warning.message) for warning in caught or () if warning.category is UserWarning]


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


def _read_rows(data: TrainingData, labels: np.ndarray, notes: list[str]) -> Rows | None:
    """The features only help a review to learn which kinds of row are wrong, so an audit can do without."""
    if "image" in data.column_types.values() or not data.has_features:
        return None
    classes, codes = encode(labels)
    types, decimal, order = data.column_types, data.decimal, data.date_order
    try:
        return read_rows(
            data.features, codes, classes, column_types=types, decimal=decimal, date_order=order, is_screened=True
        )
    except InputError as error:
        notes.append(f"The review will learn from the probabilities alone. {error}")
        return None
