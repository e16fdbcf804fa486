"""`raoloss evaluate`: score a saved model on labelled rows, and audit those labels, since some are wrong too."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit.evidence import Evidence, weigh_labels
from raoloss.audit.scores import Scores
from raoloss.cells.names import listing
from raoloss.classifier.copies import copies_in_table
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.labels.codes import MISSING
from raoloss.labels.spelling import spelling_key
from raoloss.progress import Progress, silent
from raoloss.review.evidence_file import read_run, read_settings
from raoloss.review.history import History
from raoloss.tables.first_reading import first_reading
from raoloss.tables.labels import meant_class
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.answers import resumed
from raoloss.workflow.auditing import annotations_as_texts
from raoloss.workflow.inputs import TrainingData, job_data, with_image_paths
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, MODEL
from raoloss.workflow.predicting import load_table_model
from raoloss.workflow.results import Results, gathered_answers, write_results
from raoloss.workflow.scoring import figures_on_test, with_review
from raoloss.workflow.seen_rows import out_of_sample
from raoloss.workflow.spelling import schema_for
from raoloss.workflow.summary import column_uses


def evaluate_file(job: Job, progress: Progress = silent) -> Results:
    assert job.model is not None, "a job without one is a fit or an audit"
    progress("Reading", 0)
    path = Path(job.model)
    model, schema = load_table_model(path)
    known = [str(name) for name in model.classes.tolist()]
    job = _with_classes(job, known)
    data, parsed = _read(job, schema)
    classes, unknown = _spelled_as_in(data, known)
    with gathered_answers(job, data, trains=False) as answers:
        progress("Reading", 1)
        features, history = model.reader.features(parsed, progress), answers.history
        probabilities, notes = _out_of_sample(path, model, features, model.probabilities_from(features))
        if unknown:
            notes.append(f"Labels that the model lacks count as misses, and it cannot judge them: {listing(unknown)}.")
        evidence = _weigh(data, history, [*classes, *unknown], model, parsed, probabilities)
        if data.labels.values.nunique() == 1:
            evidence = replace(evidence, signal=1.0)  # the labels cannot show it, and the model was trained elsewhere
            notes.append("With one class among the labels, a wrong label looks just like a mistake of the model.")

        corrected = data.labels.replaced_texts(history.told)
        figures = figures_on_test(corrected[corrected != ""].tolist(), probabilities[corrected != ""], classes)
        audit = resumed(evidence, None, history.draws(data.records), history).audit
        found: dict[str, Any] = with_review(figures, audit, probabilities.argmax(axis=1))
        found |= {"model": job.model, "notes": notes, "columns": column_uses(data, schema)}
        return write_results(job, data, answers, evidence, features, None, found)


def _with_classes(job: Job, known: list[str]) -> Job:
    """A reviewer may answer with any class of the model. If two differ in spelling alone, so do the test labels."""
    exact = job.columns.labels.exact or len(set(map(spelling_key, known))) < len(known)
    return replace(job, columns=replace(job.columns, labels=replace(job.columns.labels, known=known, exact=exact)))


def _read(job: Job, stored: Schema) -> tuple[TrainingData, pd.DataFrame]:
    """The data, and its cells as `predict` would parse them."""
    with job.open_data() as table:
        data = job_data(job, table)
    cells = first_reading(table, data.all_others) if stored.reading == 1 else data.all_others
    images = {column.name: "image" for column in stored.used if column.kind == "image"}
    try:
        schema = schema_for(stored, table, cells, job.columns)
        parsed, notes = schema.read(with_image_paths(cells, images, job.paths_from))
    except InputError as error:
        raise InputError(f"{data.name}: {error}") from None
    types = data.column_types | {name: "image" for name in images if name in data.others}
    return replace(data, column_types=types, notes=[*data.notes, *notes.values()]), parsed


def _spelled_as_in(data: TrainingData, known: list[str]) -> tuple[list[str], list[str]]:
    """The model's classes as the data spells them, and the data's other classes."""
    used = set(data.labels.texts)
    own = [name for name in data.labels.classes if name in used or name not in known]
    spelled = {meant_class(name, known): name for name in own} | {name: name for name in own}
    classes = [spelled.get(name, name) for name in known]
    if not set(own) & set(classes):
        raise InputError(f"{data.name}: None of its labels is a class of the model, which has {listing(known)}.")
    return classes, [name for name in own if name not in classes]


def _out_of_sample(
    path: Path, model: Model, features: Features, probabilities: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The probabilities to go by, and a note on rows that the model was trained on. Its own folder knows those."""
    if path.name != MODEL or not read_settings(path.with_name(EVIDENCE)):
        return probabilities, []
    run = read_run(path.with_name(EVIDENCE))
    if run.features is None or run.features.sparse.shape[1] != features.sparse.shape[1]:
        return probabilities, []
    return out_of_sample(model, run.evidence, run.features, features, probabilities)


def _weigh(
    data: TrainingData,
    history: History,
    classes: list[str],
    model: Model,
    parsed: pd.DataFrame,
    probabilities: np.ndarray,
) -> Evidence:
    """`classes` begin with the model's. Its probabilities are of the true class, once its class weights are undone."""
    assert model.schema is not None, "the model has columns"
    originals = {row: label for row, label in history.originals.items() if label in ("", *classes)}
    names, labels = np.array(classes, dtype=object), data.labels.replaced_texts(originals)
    codes, votes = pd.Index(names).get_indexer(labels), None
    if isinstance(data.labels, VotedLabels):
        votes = annotations_as_texts(data.labels, originals).votes(names, len(codes))
        codes = votes.majority
    beliefs = np.pad(probabilities / model.class_weights, [(0, 0), (0, len(classes) - len(model.classes))])
    is_known = (codes != MISSING) & (codes < len(model.classes))
    scores, grouping = Scores.from_probabilities(beliefs, codes), copies_in_table(parsed, model.schema)
    # The beliefs serve as the features. They then predict the labels even where two classes have swapped names.
    evidence, _ = weigh_labels(
        names,
        scores,
        grouping,
        usable=is_known,
        familiarity=is_known,
        features=np.sqrt(beliefs, dtype=np.float32),
        votes=votes,
        trained_elsewhere=True,
    )
    return replace(evidence, read_features=model.reader)
