"""`raoloss fit`: from a table with wrong labels to a model, a review sheet, a report and a summary."""

import json
import stat
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from raoloss.classifier import RobustClassifier
from raoloss.classifier.screening import ColumnWarning
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.report.page import render_report
from raoloss.report.verdict import grouping_notes
from raoloss.tables import ReadOptions
from raoloss.tables.corrections import Corrections
from raoloss.tables.sheet import build_sheet, write_sheet
from raoloss.workflow import outputs
from raoloss.workflow.inputs import ColumnOptions, HeldOutData, TrainingData, load_test_data, load_training_data
from raoloss.workflow.review import Review, read_review
from raoloss.workflow.run_folder import locked, new_run
from raoloss.workflow.same_job import check_same_job, row_sample
from raoloss.workflow.summary import summarise

IMAGE_ENCODER = "facebook/dinov2-small"


@dataclass(frozen=True)
class FitJob:
    """The arguments of `raoloss fit`."""

    data: str
    out: Path
    columns: ColumnOptions
    reading: ReadOptions = field(default_factory=ReadOptions)
    test: str | None = None
    test_sheet: str | None = None
    corrections: Sequence[str] = ()
    xlsx: bool = False
    hierarchy: str | None = None
    encoder: str | None = None
    loss: str = "auto"
    device: str = "cpu"
    seed: int = 0
    overwrite: bool = False

    @property
    def inputs(self) -> list[str]:
        return [path for path in (self.data, self.test, self.hierarchy, *self.corrections) if path]


@dataclass(frozen=True)
class Fitted:
    model: RobustClassifier
    summary: dict[str, Any]
    files: list[Path]


def fit_file(job: FitJob, progress: Progress = silent) -> Fitted:
    progress("Reading", 0)
    data = load_training_data(job.data, job.columns, job.reading)
    review = read_review([Corrections(sheet) for sheet in job.corrections], data.all_others, data.labels)
    test_reading = replace(job.reading, sheet=job.test_sheet)
    test = load_test_data(job.test, data, job.columns, test_reading) if job.test else None
    model = _untrained_model(job, data)
    for name in (outputs.MODEL, outputs.REPORT, outputs.SUMMARY):
        outputs.check_not_input(job.out / name, job.inputs)
    with locked(job.out):
        if not job.overwrite:
            check_same_job(job.out, data)
        progress("Reading", 1)

        with warnings.catch_warnings(action="ignore", category=ColumnWarning):  # the notes have them
            model.fit(
                data.features, review.labels, groups=data.groups, progress=progress, **_review_arguments(data, review)
            )

        progress("Writing", 0)
        summary = summarise(data, review, model) | _test_result(model, test)
        cell_notes = model.schema_.notes if model.schema_ else ()
        notes = [*data.notes, *grouping_notes(model.audit_, model.grouped_by_), *cell_notes]
        summary |= {"seed": job.seed, "notes": notes + (test.notes if test else [])}
        files = _write_results(job, data, review, model, summary)
    progress("Writing", 1)
    return Fitted(model, summary, files)


def _untrained_model(job: FitJob, data: TrainingData) -> RobustClassifier:
    classes = list(data.labels.classes.values())
    return RobustClassifier(
        loss=job.loss,
        label_space=LabelSpace.from_hierarchy(job.hierarchy, classes) if job.hierarchy else None,
        encoder=job.encoder or (IMAGE_ENCODER if "image" in data.column_types.values() else None),
        column_types=data.column_types,
        decimal=data.decimal,
        date_order=data.date_order,
        device=job.device,
        random_state=job.seed,
    )


def _review_arguments(data: TrainingData, review: Review) -> dict[str, Any]:
    if not review.decisions:
        return {}
    return {"verified": review.verified, "random_sample": review.sample, "original_labels": data.labels.values}


def _test_result(model: RobustClassifier, test: HeldOutData | None) -> dict[str, Any]:
    if test is None:
        return {"test_rows": 0, "test_accuracy": None}
    predicted = [str(label) for label in model.predict(test.features).tolist()]
    return {"test_rows": len(predicted), "test_accuracy": float(np.mean(np.equal(predicted, test.label_texts)))}


def _report(data: TrainingData, model: RobustClassifier, summary: dict[str, Any]) -> str:
    return render_report(
        model,
        data.others,
        source=Path(data.name).name or data.name,
        label=data.label,
        ids=data.others[data.id_column] if data.id_column else None,
        test_accuracy=summary["test_accuracy"],
        notes=summary["notes"],
        left_out=data.left_out,
        next_step="answer the review sheet's flagged and spot_check rows, then fit again with --corrections.",
    )


def _write_results(
    job: FitJob, data: TrainingData, review: Review, model: RobustClassifier, summary: dict[str, Any]
) -> list[Path]:
    audit = model.audit_.to_frame()
    sheet = build_sheet(data.all_others, data.labels, audit, review.decisions, data.id_column, data.ignored)
    report = _report(data, model, summary)
    disposable, latest = outputs.disposable_sheets(job.out, job.inputs), outputs.latest_sheet(job.out)
    sheet_name = outputs.free_sheet_path(job.out, ".xlsx" if job.xlsx else ".csv", disposable).name
    if latest and latest not in disposable and not outputs.is_input(latest, job.inputs):
        summary["notes"].append(f"{latest.name} was kept. If it holds new answers, pass it with --corrections.")
    with new_run(job.out, outdated=disposable) as drafts:
        model.save(drafts / outputs.MODEL)
        write_sheet(sheet, data.labels, drafts / sheet_name)
        if latest:  # the new sheet shows the same cells, so it is as private
            (drafts / sheet_name).chmod(latest.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)
        (drafts / outputs.REPORT).write_text(report, encoding="utf-8")
        summary |= {"review_sheet": sheet_name, "review_sheet_sha256": outputs.checksum(drafts / sheet_name)}
        summary |= {"row_sample": row_sample(data.others)}
        (drafts / outputs.SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return [job.out / name for name in (outputs.MODEL, sheet_name, outputs.REPORT, outputs.SUMMARY)]
