"""`raoloss evaluate`: the predictions come from a saved model, which is scored on the labels that it judges."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.audit.evidence import ClassEvidence, Grouping, weigh_labels
from raoloss.audit.scores import Scores
from raoloss.cells.names import listing
from raoloss.checks.likeness import alike_in_table
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.labels.codes import MISSING
from raoloss.labels.spelling import spelling_key
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import StoredRun, read_run, read_settings
from raoloss.review.history import History
from raoloss.stored.first_files import as_read_for
from raoloss.tables.file import TableFile
from raoloss.tables.labels import meant_class
from raoloss.workflow.auditing import labels_as_given
from raoloss.workflow.data_issues import Rows, data_issues
from raoloss.workflow.inputs import TrainingData, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, MODEL, checksum
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.predicting import load_table_model
from raoloss.workflow.results import Predictions, Results
from raoloss.workflow.scoring import figures_on_test, with_review
from raoloss.workflow.seen_rows import TrainingRows
from raoloss.workflow.spelling import schema_for


def evaluate_file(job: Job, progress: Progress = silent) -> Results:
    model, schema = load_table_model(Path(str(job.model)))
    # A reviewer may answer with any class of the model. If two differ in spelling alone, so do the test labels.
    known = [str(name) for name in model.classes.tolist()]
    exact = job.columns.labels.exact or len(set(map(spelling_key, known))) < len(known)
    columns = replace(job.columns, labels=replace(job.columns.labels, known=known, exact=exact))
    reading = replace(job.reading, class_numbers=all(name.isdecimal() for name in known))
    job = replace(job, columns=columns, reading=reading, features=[column.name for column in schema.used])
    return run_job(job, partial(_saved_model, model, schema), progress)


def _saved_model(model: Model, schema: Schema, job: Job, table: TableFile, data: TrainingData) -> Source:
    parsed, notes = _parse(job, table, data, schema)
    classes, unknown = _spelled_as_in(data, list(job.columns.labels.known))
    if unknown:
        notes.append(f"Labels that the model lacks count as misses, and it cannot judge them: {listing(unknown)}.")

    def predict(history: History, progress: Progress) -> Predictions:
        features = model.reader.features(parsed, progress)
        fitted_on = _training_run(Path(str(job.model)))
        probabilities, on_seen_rows = _out_of_sample(Path(str(job.model)), fitted_on, model, features)
        training = fitted_on and Rows(fitted_on.table, fitted_on.features, fitted_on.table.index.to_numpy() + 1)
        issues = data_issues(schema, Rows(parsed, features, data.records.row_numbers), training=training)
        prior, alike = probabilities / model.class_weights, alike_in_table(parsed, schema)
        evidence = replace(_weigh(data, history, [*classes, *unknown], prior, alike), read_features=model.reader)
        if data.labels.values.nunique() == 1:
            evidence = replace(evidence, signal=1.0)  # the labels cannot show it, and the model was trained elsewhere
            notes.append("With one class among the labels, a wrong label looks just like a mistake of the model.")
        corrected = data.labels.replaced_texts(history.told)
        as_corrected = figures_on_test(corrected[corrected != ""].tolist(), probabilities[corrected != ""], classes)
        figures = partial(with_review, as_corrected | {"model": job.model}, predicted=probabilities.argmax(axis=1))
        return Predictions(evidence, features, schema, [*on_seen_rows, *notes], figures=figures, issues=issues)

    return predict


def _parse(job: Job, table: TableFile, data: TrainingData, stored: Schema) -> tuple[pd.DataFrame, list[str]]:
    """The cells as `predict` would parse them, and notes on odd ones."""
    cells = as_read_for(stored, table, data.all_others)
    images = {column.name: "image" for column in stored.used if column.kind == "image"}
    try:
        schema = schema_for(stored, table, cells, job.columns)
        parsed, notes = schema.read(with_image_paths(cells, images, job.paths_from))
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None
    return parsed, list(notes.values())


def _spelled_as_in(data: TrainingData, known: list[str]) -> tuple[list[str], list[str]]:
    """The model's classes as the data spells them, and the data's other classes."""
    used = set(data.labels.texts)
    own = [name for name in data.labels.classes if name in used or name not in known]
    spelled = {meant_class(name, known): name for name in own} | {name: name for name in own}
    classes = [spelled.get(name, name) for name in known]
    if not set(own) & set(classes):
        raise InputError(f"{data.name}: None of its labels is a class of the model, which has {listing(known)}.")
    return classes, [name for name in own if name not in classes]


def _training_run(path: Path) -> StoredRun | None:
    """The rows that the model at `path` was trained on, with their features. Only its own folder knows those."""
    settings = read_settings(path.with_name(EVIDENCE)) if path.name == MODEL else {}
    # A folder of 0.3 has no checksum of its model, and that of a large file has other rows than the training rows.
    if settings and settings.get("model_sha256") in (None, checksum(path)) and not settings.get("is_chosen"):
        run = read_run(path.with_name(EVIDENCE))
        return None if run.features is None else run
    return None


def _out_of_sample(path: Path, run: StoredRun | None, model: Model, features: Features) -> tuple[np.ndarray, list[str]]:
    """The probabilities to go by, and a note on rows that the model was trained on."""
    if run and run.features is not None:
        return TrainingRows(model, run.evidence, run.features).predict(features)
    skipped = (
        f"The check for training rows was skipped, since the folder of {path.name} does not hold those of its fit. "
        "If the model was trained on any of these rows, the figures flatter it."
    )
    return model.probabilities_from(features), [skipped]


def _weigh(
    data: TrainingData, history: History, classes: list[str], prior: np.ndarray, alike: np.ndarray
) -> ClassEvidence:
    """`prior` has the model's probabilities of the true class, for the first of `classes`."""
    names, (labels, annotations) = np.array(classes, dtype=object), labels_as_given(data, history.originals, classes)
    votes = None if annotations is None else annotations.votes(names, len(labels))
    codes = pd.Index(names).get_indexer(labels) if votes is None else votes.majority
    is_known = (codes != MISSING) & (codes < prior.shape[1])
    prior = np.pad(prior, [(0, 0), (0, len(classes) - prior.shape[1])])
    return weigh_labels(
        names,
        Scores.from_probabilities(prior, codes),
        Grouping(alike, alike),
        usable=is_known,
        familiarity=is_known,
        features=np.sqrt(prior, dtype=np.float32),  # these predict the labels even where two classes have swapped names
        votes=votes,
        trained_elsewhere=True,
    )
