"""`raoloss audit`: the predictions come from a file of another model's probabilities."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np

from raoloss.audit.findings import Evidence, Grouping
from raoloss.audit.probabilities import OUT_OF_ORDER, audit_votes, weigh_probabilities
from raoloss.audit.target import target_class
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_parts, read_settings
from raoloss.review.history import History
from raoloss.tables.file import TableFile
from raoloss.tables.labels.votes import VotedLabels
from raoloss.tables.probabilities import read_probabilities
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, last_summary
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.reading.inputs import TrainingData
from raoloss.workflow.writing.results import Predictions, Results


def audit_file(job: Job, progress: Progress = silent) -> Results:
    return run_job(job, _from_file, progress)


def _from_file(job: Job, _: TableFile, data: TrainingData) -> Source:
    classes, probabilities = read_probabilities(str(job.probabilities), data.labels, data.records)
    if data.labels.classes:
        probabilities = probabilities.astype(np.float32)
    checksum = hashlib.sha256(probabilities.data).hexdigest()
    _check_not_stale(job, data, checksum)
    weigh = _weigh_classes if data.labels.kind == "class" else _weigh_values

    def predict(history: History, progress: Progress) -> Predictions:
        try:
            evidence, doubts = weigh(data, history, classes, probabilities)
        except InputError as error:
            raise InputError(f"{job.probabilities}: {error}") from None
        found = Predictions(evidence, notes=doubts, figures=lambda _: {"probabilities_sha256": checksum})
        return _with_features(found, data, progress)

    return predict


def _weigh_classes(
    data: TrainingData, history: History, classes: list[str], probabilities: np.ndarray
) -> tuple[Evidence, list[str]]:
    """Doubts about the probabilities become notes, except that columns in another order are an error."""
    labels, annotations = labels_as_given(data, history.originals, classes)
    given = labels if annotations is None else annotations
    evidence, doubts = weigh_probabilities(given, probabilities, np.array(classes, dtype=object))
    if doubts and doubts[0].startswith(OUT_OF_ORDER):
        raise InputError(doubts[0])
    return evidence, doubts


def _weigh_values(
    data: TrainingData, history: History, names: list[str], predictions: np.ndarray
) -> tuple[Evidence, list[str]]:
    is_sound = (predictions >= 0) & (predictions <= 1) if data.labels.classes else np.isfinite(predictions)
    if not is_sound.all():
        wanted = "probabilities from 0 to 1" if data.labels.classes else "a number"
        raise InputError(f"It must have {wanted} for each row of the data, unlike row {is_sound.all(1).argmin() + 1}.")
    target = target_class(data.labels.kind)(names=tuple(names) if data.labels.classes else ())
    given = target.parsed(data.labels.replaced_texts(history.originals))
    return target.weigh(given, predictions, Grouping.none(len(given))), []


def from_votes_alone(data: TrainingData) -> Predictions:
    """What `fit` goes by for a file that has annotators' answers and nothing to train on."""
    classes, annotations = list(data.labels.classes), labels_as_given(data, {}, [])[1]
    assert annotations is not None, "the data has annotators"
    evidence = audit_votes(annotations, np.array(classes, dtype=object), len(data.others)).evidence
    assert evidence is not None, "an audit of votes has its evidence"
    note = "There is no column to learn from, so no model was trained. The consensus is that of the votes alone."
    return Predictions(evidence, notes=[note])


def labels_as_given(
    data: TrainingData, originals: dict[int, str], classes: list[str]
) -> tuple[np.ndarray, Annotations | None]:
    """The labels and any annotators' answers, as texts. Those `originals` that are among `classes` are put back."""
    originals = {row: label for row, label in originals.items() if label in ("", *classes)}
    labels = data.labels.replaced_texts(originals)
    if not isinstance(data.labels, VotedLabels):
        return labels, None
    answers = data.labels.answers_as_given(originals).dropna(subset="label")
    return labels, Annotations(answers.assign(label=answers["label"].astype(object).map(str)))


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


def _with_features(predictions: Predictions, data: TrainingData, progress: Progress) -> Predictions:
    """The features only help a review to learn which kinds of row are wrong, so an audit can do without."""
    if "image" in data.column_types.values() or not data.has_features:
        return predictions
    classes, codes = data.strata
    options: dict[str, Any] = {name: getattr(data, name) for name in ("column_types", "decimal", "date_order")}
    try:
        rows = read_rows(data.features, codes, classes, label_name=data.label, progress=progress, **options)
    except InputError as error:
        note = f"The review will learn from the probabilities alone. {error}"
        return replace(predictions, notes=[*predictions.notes, note])
    evidence = replace(predictions.evidence, grouping=rows.grouping)
    schema = rows.reader.featurizer.schema if rows.reader.featurizer else None
    return Predictions(evidence, rows.features, schema, [*rows.notes, *predictions.notes], figures=predictions.figures)
