"""`raoloss audit`: the predictions come from a file of another model's probabilities."""

import hashlib
from dataclasses import replace

import numpy as np

from raoloss.audit.target import target_class
from raoloss.classifier.rows import read_rows
from raoloss.errors import InputError, naming
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_parts, read_settings
from raoloss.review.history import History
from raoloss.tables.predictions import read_predictions
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, last_summary
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.writing.results import Predictions, Results


def audit_file(job: Job, progress: Progress = silent) -> Results:
    return run_job(job, _from_file, progress)


def _from_file(job: Job, data: LabelledData) -> Source:
    labels, path = data.labels, str(job.probabilities)
    names, predictions = read_predictions(path, labels, data.records, may_be_labels=False)
    target = target_class(labels.kind)(names=tuple(names))
    checksum = hashlib.sha256(predictions.astype(np.float32).data).hexdigest()
    _check_not_stale(job, data, checksum)

    def predict(history: History, progress: Progress) -> Predictions:
        # The answers may have emptied a class, which then has no column.
        originals = {row: old for row, old in history.originals.items() if labels.names_used([old]) <= set(names)}
        with naming(path):
            evidence, doubts = target.weigh_out_of_fold(labels.as_given(originals, target), predictions)
        found = Predictions(evidence, notes=doubts, figures=lambda _: {"probabilities_sha256": checksum})
        return _with_features(found, data, progress)

    return predict


def _check_not_stale(job: Job, data: LabelledData, checksum: str) -> None:
    """Probabilities that go by place would judge other records once the data is sorted."""
    are_unchanged = last_summary(job.out).get("probabilities_sha256") == checksum
    if are_unchanged and not job.overwrite and read_settings(job.out / EVIDENCE):
        old, new = read_parts(job.out / EVIDENCE, "keys")[1]["keys"], data.records.keys
        if np.isin(new[old != new], old).any():
            raise InputError(
                f"The rows of {job.data} have moved since the last audit, but those of {job.probabilities} have not. "
                "Put them in the same order, or give both an ID column. --overwrite goes ahead as they are."
            )


def _with_features(predictions: Predictions, data: LabelledData, progress: Progress) -> Predictions:
    """The features only help a review to learn which kinds of row are wrong, so an audit can do without."""
    if "image" in data.column_types.values() or not data.has_features:
        return predictions
    classes, codes = data.labels.strata
    options = {"label_name": data.label, "column_types": data.column_types, **data.notation}
    try:
        rows = read_rows(data.features, codes, classes, progress=progress, **options)
    except InputError as error:
        note = f"The review will learn from the probabilities alone. {error}"
        return replace(predictions, notes=[*predictions.notes, note])
    evidence = replace(predictions.evidence, grouping=rows.grouping)
    schema = rows.reader.featurizer.schema if rows.reader.featurizer else None
    return Predictions(evidence, rows.features, schema, [*rows.notes, *predictions.notes], figures=predictions.figures)
