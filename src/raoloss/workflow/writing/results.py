"""The end of the pipeline: from predictions and answers to the sheet, the report and the summary."""

import json
import stat
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.audit.findings import Evidence
from raoloss.audit.rate import CHECKS_TO_MEASURE
from raoloss.cells.names import name_key
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.insight.explainer import Explainer, Slice
from raoloss.report.page import render_report
from raoloss.report.verdict import grouping_notes
from raoloss.report.votes import spelled_votes, tallies
from raoloss.review import Review
from raoloss.review.changes import list_changes
from raoloss.review.evidence_file import StoredRun, write_run
from raoloss.review.history import History
from raoloss.review.queue import random_order
from raoloss.shell import quoted
from raoloss.tables.sheets import sheet
from raoloss.workflow import outputs
from raoloss.workflow.answers import GatheredAnswers, resumed
from raoloss.workflow.evaluation.comparison import differing
from raoloss.workflow.job import Job, data_checksum, stored_job
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.writing.data_issues import issues_by_row
from raoloss.workflow.writing.run_folder import new_run, row_sample
from raoloss.workflow.writing.summary import column_uses, summarise

# A sheet cannot adapt as it is filled in, so its top has random checks at one steady share.
_RANDOM_SHARE = 0.25
_FEWEST_CHECKS, _MOST_CHECKS = CHECKS_TO_MEASURE + 5, 100  # a few may be skipped
_EXPLAINED_ROWS = 500

Remarks = dict[str, dict[int, str]]


@dataclass(frozen=True, eq=False)
class Predictions:
    """What some model says of the rows, and what else its source adds to the results."""

    evidence: Evidence
    features: Features | None = None
    schema: Schema | None = None
    notes: Sequence[str] = ()
    estimator: Any = None
    """One that was trained for this run, and is saved with it. It has kept its `fitted`."""
    figures: Callable[[LabelAudit], dict[str, Any]] = lambda _: {}
    """Further keys of the summary. They may depend on the answers, which the audit holds."""
    all_rows: Callable[[LabelAudit, dict[str, Any], Path], dict[str, Any]] | None = None
    """If the rows are a sample of a large file, it writes the others' results to a folder and amends the summary."""
    issues: dict[str, Any] = field(default_factory=dict)
    """From `data_issues`."""
    predicted: pd.DataFrame | None = None
    """Of an evaluation: a column of texts for each model."""


@dataclass(frozen=True)
class Results:
    audit: LabelAudit
    summary: dict[str, Any]
    files: list[Path]
    notes: list[str]
    """Those of the summary that may need a decision. How raoloss has made its own folds needs none."""


def write_results(job: Job, data: LabelledData, answers: GatheredAnswers, predictions: Predictions) -> Results:
    history, draws = answers.history, answers.history.draws(data.records)
    evidence, features, model = predictions.evidence, predictions.features, predictions.estimator
    # As a review will find it in the file, where classes are texts.
    evidence = replace(evidence.from_state(evidence.to_state()), read_features=evidence.read_features)
    kinds = {column.name: column.kind for column in predictions.schema.used} if predictions.schema else {}
    images = {name: kind for name, kind in kinds.items() if kind == "image" and name in data.others}
    data = replace(data, columns=replace(data.columns, types={**data.columns.types, **images}))
    review = resumed(evidence, features, draws, history, _RANDOM_SHARE)
    review.explainer = explainer = Explainer(data.others, kinds | data.column_types, features, **data.notation)
    contested = np.zeros(len(draws), bool) if predictions.predicted is None else differing(predictions.predicted)
    review.ask_first(contested)
    audit, (order, spot_check) = review.audit, _sheet_order(review, draws, history, int(contested.sum()))
    figures, grouped_by = predictions.figures(audit), list(model.grouped_by_) if model else []
    # The figures are merged twice, so that they come first and also replace the defaults.
    summary = figures | summarise(data, answers, audit, spot_check) | figures
    featurizer = model.fitted.model.reader.featurizer if model else None
    encoders = {name: block.encoder["name"] for name, block in featurizer.embeddings.items()} if featurizer else {}
    summary |= {"columns": column_uses(data, predictions.schema, encoders), "grouped_by": grouped_by, "seed": job.seed}
    slices = explainer.slices(audit)
    summary |= {"slices": [_plain(one, audit) for one in slices], "data_issues": predictions.issues}
    on_folds, about_test = grouping_notes(audit, grouped_by, data.records.row_numbers), figures.get("about_test", [])
    notes = [*data.notes, *predictions.notes, *on_folds]
    summary["notes"] = [*notes, *answers.notes()]

    disposable, latest = outputs.disposable_sheets(job.out, job.inputs), outputs.latest_sheet(job.out)
    sheet_name = outputs.free_sheet_path(job.out, ".xlsx" if job.xlsx else ".csv", disposable).name
    summary["next_step"] = _next_step(audit, order, draws, history, sheet_name, contested)
    if model:
        model.audit_ = audit  # this one also knows which rows the reviewer could not tell
    scope = "a random sample of " if predictions.all_rows else ""
    lasting: dict[str, Any] = {  # what later answers do not change, for `Run.report`
        "source": scope + (Path(data.table.name).name or data.table.name),
        "label": ", ".join(data.columns.label_columns),
        "test_accuracy": None if job.model else summary["test_accuracy"],
        "notes": notes if job.model else [*about_test, *notes],
        "issues": predictions.issues.get("about", ()),
        "column_types": {name: kind for name, kind in kinds.items() if name in data.others} | data.column_types,
    }
    report = render_report(
        model or audit,
        data.features,
        **dict[str, Any](lasting, notes=[*lasting["notes"], *answers.notes()]),
        ids=data.others[data.columns.id] if data.columns.id else None,
        row_numbers=data.records.row_numbers,
        lead=about_test if job.model else (),
        next_step=summary["next_step"].replace("raoloss review", f"raoloss review {quoted(job.out)}", 1),
        slices=slices,
        changes=list_changes(history, data.records),
        reviewers=history.reviewers,
    )
    settings = _settings(job, data) | {"target": evidence.target.to_state(), "scope": scope, "report": lasting}
    all_rows = [outputs.ALL_ROWS] * bool(predictions.all_rows)
    earlier = [job.out / outputs.ALL_ROWS] if outputs.last_summary(job.out).get("all_rows") else []
    outdated = [path for path in earlier if not outputs.is_input(path, job.inputs)]
    with new_run(job.out, outdated=[*disposable, *outdated, job.out / outputs.MODEL]) as drafts:
        if predictions.all_rows:
            summary = predictions.all_rows(audit, summary, drafts)
        if model:
            replace(model.fitted.model, had_ignored_columns=bool(job.columns.ignore)).save(drafts / outputs.MODEL)
            settings["model_sha256"] = outputs.checksum(drafts / outputs.MODEL)
        choices = history.classes if audit.target.widget == "choice" else []
        remarks = _explanations(explainer, audit, order, data.records.row_numbers, predictions.issues, bool(job.model))
        sheet.write_sheet(
            _sheet(data, history, audit, draws, spot_check, remarks).iloc[order], choices, drafts / sheet_name
        )
        stored = StoredRun(
            evidence, features, data.records.keys, draws, settings, _table(job, data), predictions.predicted
        )
        write_run(stored, drafts / outputs.EVIDENCE)
        if latest:  # these tell of the same cells, so they are as private
            for name in (sheet_name, outputs.EVIDENCE, *all_rows):
                (drafts / name).chmod(latest.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        (drafts / outputs.REPORT).write_text(report, encoding="utf-8")
        summary |= {"review_sheet": sheet_name, "review_sheet_sha256": outputs.checksum(drafts / sheet_name)}
        (drafts / outputs.SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    names = [outputs.MODEL] * bool(model) + [sheet_name, *all_rows, outputs.REPORT, outputs.SUMMARY]
    notes = [note for note in summary["notes"] if job.probabilities or note not in on_folds]
    return Results(audit, summary, [job.out / name for name in names], notes)


def _settings(job: Job, data: LabelledData) -> dict[str, Any]:
    """The job with the columns that it turned out to use, and what a later run needs to know of this one."""
    columns = replace(data.columns, labels=replace(data.columns.labels, target=data.labels.kind))
    return {
        "job": stored_job(replace(job, columns=columns)),
        "shown": list(data.others),
        "group": columns.group and data.all_others.columns.get_loc(columns.group),  # it may be ignored
        "hides_columns": bool(columns.ignore or data.table.replaced),
        "paths_from": str(job.paths_from.absolute()),
        "notation": data.labels.notation,
        "is_majority": data.labels.is_majority,
        "former_names": dict(data.labels.former_names),
        "data_sha256": data_checksum(Path(job.data)),
        "row_sample": row_sample(data.records),
    }


def _table(job: Job, data: LabelledData) -> pd.DataFrame:
    """The images of a folder are named from within it, since it may move."""
    table = pd.concat([data.others, data.labels.stored], axis=1).set_axis(data.records.frame.index)
    if data.records.is_image_folder:
        folder = Path(job.data).resolve()
        table["image"] = [Path(image).relative_to(folder).as_posix() for image in table["image"]]
    return table


def _random_order(audit: LabelAudit, draws: np.ndarray) -> np.ndarray:
    assert audit.evidence is not None, "a review's audit has its evidence"
    return random_order(draws, audit.evidence.labelled)


def _sheet_order(review: Review, draws: np.ndarray, history: History, n_first: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows from the top, and a mask of the random sample with the checks that this sheet adds to it."""
    audit, n_rows = review.audit, len(draws)
    n_checks = len(audit.answers.sample) + int(np.clip(n_rows // 10, _FEWEST_CHECKS, _MOST_CHECKS))
    sample = _random_order(audit, draws)[:n_checks]
    planned = review.next(n_first + int((n_checks - len(audit.answers.sample)) / _RANDOM_SHARE))
    is_answered = np.isin(np.arange(n_rows), list(history.answers))
    confidence = audit.details.get("suggestion_confidence", np.zeros(n_rows))  # ranks the rows with no label
    by_suspicion = np.lexsort((confidence, -audit.error_probability, is_answered))
    order = pd.unique(np.concatenate([[*history.disputed, *history.set_aside], planned, by_suspicion]).astype(np.intp))
    return order, np.isin(np.arange(n_rows), sample)


def _next_step(
    audit: LabelAudit, order: np.ndarray, draws: np.ndarray, history: History, sheet_name: str, contested: np.ndarray
) -> str:
    rows, gain = "from the top", ""
    if np.delete(contested & audit.unverified, list(history.answers)).any():
        gain = " The rows on which the models differ come first."
    elif not audit.measured:
        checks = _random_order(audit, draws)
        checks = checks[~np.isin(checks, list(history.answers))][: audit.checks_to_measure]
        if len(checks):
            rows = f"for the top {np.argsort(order)[checks].max() + 1:,} rows"
            gain = " That measures the share of wrong labels."
    by_sheet = f"fill in {sheet.CORRECTED} {rows} of {sheet_name}, right labels too, and run the same command again"
    return f"answer in the browser with raoloss review, or {by_sheet}.{gain}"


def _plain(one: Slice, audit: LabelAudit) -> dict[str, Any]:
    """A slice for the summary. It has no rate until an answer bears it out."""
    rate = {"error_rate": one.error_rate if one.low else None, "low": one.low, "high": one.high}
    direction = {"given": audit.target.format(one.given), "likely": audit.target.format(one.likely)}
    return {"rule": one.rule, "rows": len(one.rows), **rate, **direction, "sentence": one.sentence}


def _explanations(
    explainer: Explainer,
    audit: LabelAudit,
    order: np.ndarray,
    numbers: np.ndarray,
    issues: dict[str, Any],
    is_test: bool,
) -> Remarks:
    """The sheet's columns that say why a row is there. The reasons are for all of its top, random checks too."""
    remarks: Remarks = defaultdict(dict)
    for row in (row for row in order[:_EXPLAINED_ROWS].tolist() if audit.unverified[row]):
        reasons = explainer.reasons(audit, row)
        answers = audit.target.texts(audit.given_label[reasons.similar])
        similar = [f"row {number}: {answer}" for number, answer in zip(numbers[reasons.similar], answers, strict=True)]
        for name, parts in {sheet.AGAINST: reasons.against, sheet.SIMILAR: similar}.items():
            if parts:
                remarks[name][row] = "; ".join(parts)
    if said := issues and issues_by_row(issues, is_test):
        remarks[sheet.DATA_ISSUE] = dict(
            zip(pd.Index(numbers).get_indexer(list(said)).tolist(), said.values(), strict=True)
        )
    return remarks


def _sheet(
    data: LabelledData, history: History, audit: LabelAudit, draws: np.ndarray, spot_check: np.ndarray, remarks: Remarks
) -> pd.DataFrame:
    if audit.evidence and (votes := audit.evidence.votes):
        remarks[sheet.VOTES] = {row: spelled_votes(tally) for row, tally in enumerate(tallies(votes, audit.classes))}
    for row in history.disputed:
        remarks[sheet.DISAGREEMENT][row] = history.spelled(row)
    taken = set(map(name_key, data.all_others))
    for row in history.entries:
        for column, text in history.notes_on(row).items():
            if name_key(column) not in taken:
                remarks[column][row] = text
    unsure, waiting = sheet.cannot_tell(history.classes), history.disputed | history.set_aside
    return sheet.build_sheet(
        data.records,
        data.labels.texts,
        audit.to_frame().assign(**{sheet.SUGGESTED: audit.target.texts(audit.suggested_label)}),
        draws=draws,
        spot_check=spot_check,
        answers={row: answer or unsure for row, answer in history.answers.items() if row not in waiting},
        originals=history.originals,
        remarks=remarks,
    )
