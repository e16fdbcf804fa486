"""`raoloss evaluate`: the predictions come from a model of other rows, which is scored on the labels that it judges."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.audit.findings import Grouping
from raoloss.cells.names import listing
from raoloss.classifier.model import Model
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.labels.spelling import has_two_spellings
from raoloss.progress import Progress, silent
from raoloss.review.history import History
from raoloss.workflow.evaluation.batch_check import check_batch, require_baseline
from raoloss.workflow.evaluation.contenders import Contender, SavedModel, from_file, is_predictions
from raoloss.workflow.evaluation.scoring import figures_on_test, reviewed_figures
from raoloss.workflow.job import Job
from raoloss.workflow.pipeline import Source, run_job
from raoloss.workflow.predicting import load_table_model
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.writing.data_issues import Rows, data_issues
from raoloss.workflow.writing.results import Predictions, Results


def evaluate_file(job: Job, progress: Progress = silent) -> Results:
    if job.against and Path(job.against).resolve() == Path(str(job.model)).resolve():
        raise InputError(f"--against names {job.model} itself. Give it another model, or a file of predictions.")
    models = {path: load_table_model(Path(path)) for path in _paths(job) if not is_predictions(path)}
    if job.check:
        require_baseline(str(job.model), models[job.model][0].baseline if job.model in models else None)
    job = replace(job, columns=replace(job.columns, labels=replace(job.columns.labels, is_test=True)))
    return run_job(_read_for(job, list(models.values())) if models else job, partial(_contenders, models), progress)


def _paths(job: Job) -> list[str]:
    return [path for path in (job.model, job.against) if path]


def _read_for(job: Job, models: list[tuple[Model, Schema]]) -> Job:
    """A reviewer may answer with any class of a model. If two differ in spelling alone, so do the test labels."""
    kind, *others = dict.fromkeys(model.target.kind for model, _ in models)
    if others:
        raise InputError(f"{job.model} and {job.against} predict different kinds of label: {kind} and {others[0]}.")
    each = [list(map(str, model.target.names)) for model, _ in models]
    known, exact = each[0], job.columns.labels.exact or any(map(has_two_spellings, each))
    columns = replace(job.columns, labels=replace(job.columns.labels, known=known, exact=exact, target=kind))
    reading = replace(job.reading, class_numbers=all(name.isdecimal() for name in known))
    # Any column that such a model does not know may be one of those that must be in no output.
    ignores_others = any(model.had_ignored_columns for model, _ in models)
    features = [one.name for _, schema in models for one in (schema.columns if ignores_others else schema.used)]
    return replace(job, columns=columns, reading=reading, features=features, ignores_others=ignores_others)


def _contenders(models: dict[str, tuple[Model, Schema]], job: Job, data: LabelledData) -> Source:
    saved = {path: SavedModel(path, *both, job, data) for path, both in models.items()}
    files = {path: from_file(path, data) for path in _paths(job) if path not in saved}

    def predict(history: History, progress: Progress) -> Predictions:
        contenders = {path: files[path] if path in files else saved[path].predict(progress) for path in _paths(job)}
        first, last = contenders[str(job.model)], contenders[_paths(job)[-1]]
        notes = [f"{path}: " * bool(job.against) + note for path, one in contenders.items() for note in one.notes]
        reader = next(iter(saved), None)  # whose features the review learns from
        grouping = saved[reader].grouping if reader else Grouping.none(len(first.prior))
        given = data.labels.as_given(history.originals, first.target)
        found = Predictions(
            first.target.weigh(given, _joint_prior(first, last), grouping), notes=notes + _doubts(data, first)
        )
        if reader and (features := contenders[reader].features) is not None:
            found = _with_rows(found, saved[reader], features, data)
        texts, state = data.labels.replaced_texts(history.told), "corrected" if history.told else "given"
        fixed = figures_on_test(first.target, texts, first.predictions, state) | {"model": job.model}
        if job.check:
            fixed["check"] = _check(saved[str(job.model)], first, data)
        predicted = pd.DataFrame({path: one.texts for path, one in contenders.items()})
        if len({Path(path).name for path in contenders}) == len(contenders):
            predicted = predicted.rename(columns=lambda path: Path(path).name)
        figures = partial(_figures, fixed, predicted, history.draws(data.records))
        return replace(found, figures=figures, predicted=predicted)

    return predict


def _with_rows(found: Predictions, saved: SavedModel, features: Features, data: LabelledData) -> Predictions:
    training = None
    if (run := saved.fitted_on) and run.features is not None:
        training = Rows(run.table, run.features, run.table.index.to_numpy() + 1)
    issues = data_issues(saved.schema, Rows(saved.parsed, features, data.records.row_numbers), training=training)
    evidence = replace(found.evidence, read_features=saved.model.reader)
    return replace(found, evidence=evidence, features=features, schema=saved.schema, issues=issues)


def _joint_prior(first: Contender, last: Contender) -> np.ndarray:
    """Two models judge the labels together, so that the suggestions favour neither."""
    names, others = list(first.target.names), pd.Index(last.target.names)
    if set(others) != set(names) or last.prior.shape != first.prior.shape:
        return first.prior
    return (first.prior + last.prior[:, others.get_indexer(names) if names else slice(None)]) / 2


def _doubts(data: LabelledData, contender: Contender) -> list[str]:
    used, notes = data.labels.names_used(data.labels.texts), []
    if unknown := sorted(used.difference(contender.target.names)):
        notes.append(f"Labels that the model lacks count as misses, and it cannot judge them: {listing(unknown)}.")
    if len(used) == 1:
        notes.append("With one class among the labels, a wrong label looks just like a mistake of the model.")
    return notes


def _check(saved: SavedModel, contender: Contender, data: LabelledData) -> dict[str, Any]:
    """Of the labels as the file has them: answers count once they are applied."""
    rows = data.labels.texts != ""
    assert contender.is_seen is not None, "a model has read the rows"
    given, is_seen = contender.target.parsed(data.labels.texts[rows]), contender.is_seen[rows]
    return check_batch(saved.model, contender.target, saved.parsed[rows], given, contender.prior[rows], is_seen)


def _figures(fixed: dict[str, Any], predicted: pd.DataFrame, draws: np.ndarray, audit: LabelAudit) -> dict[str, Any]:
    figures = reviewed_figures(audit, predicted, draws)
    about = [*fixed.get("check", {}).get("about", ()), *figures["about_test"], *fixed["about_test"]]
    return figures | fixed | {"about_test": about}
