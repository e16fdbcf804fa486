"""`raoloss fit`: from a table with wrong labels to a model, a review sheet, a report and a summary."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from raoloss.atomic import atomic_path
from raoloss.classifier import RobustClassifier
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.report.page import render_report
from raoloss.tables import ReadOptions
from raoloss.tables.corrections import Corrections
from raoloss.tables.sheet import build_sheet, write_sheet
from raoloss.workflow import outputs
from raoloss.workflow.inputs import ColumnOptions, HeldOutData, TrainingData, load_test_data, load_training_data
from raoloss.workflow.review import Review, read_review
from raoloss.workflow.summary import spot_check_notes, summarise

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
    review = read_review([Corrections(sheet) for sheet in job.corrections], data.others, data.labels)
    test_reading = replace(job.reading, sheet=job.test_sheet)
    test = load_test_data(job.test, data, job.columns, test_reading) if job.test else None
    model = _untrained_model(job, data)
    outputs.check_folder(job.out)
    for name in (outputs.MODEL, outputs.REPORT, outputs.SUMMARY):
        outputs.check_not_input(job.out / name, job.inputs)
    progress("Reading", 1)

    model.fit(data.features, review.labels, progress=progress, **_review_arguments(data, review))

    progress("Writing", 0)
    summary = summarise(data, review, model) | _test_result(model, test)
    summary |= {"seed": job.seed, "notes": data.notes + (test.notes if test else [])}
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
    return {"verified": review.verified, "random_sample": review.random_sample, "original_labels": data.labels.values}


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
        notes=spot_check_notes(summary) + summary["notes"],
    )


def _write_results(
    job: FitJob, data: TrainingData, review: Review, model: RobustClassifier, summary: dict[str, Any]
) -> list[Path]:
    """Write every file under a draft name first, so that a failure leaves the last run's results as they were."""
    sheet = build_sheet(data.others, data.labels, model.audit_.to_frame(), review.decisions, data.id_column)
    report = _report(data, model, summary)
    sheet_path = outputs.free_sheet_path(job.out, ".xlsx" if job.xlsx else ".csv", job.inputs)
    if unused := outputs.unused_sheet(sheet_path, job.inputs):
        summary["notes"].append(f"{unused.name} was kept. If it holds new answers, pass it with --corrections.")
    files = [job.out / outputs.MODEL, sheet_path, job.out / outputs.REPORT, job.out / outputs.SUMMARY]
    with ExitStack() as stack:
        model_draft, sheet_draft, report_draft, summary_draft = (
            stack.enter_context(atomic_path(file)) for file in files
        )
        model.save(model_draft)
        write_sheet(sheet, data.labels, sheet_draft)
        report_draft.write_text(report, encoding="utf-8")
        summary |= {"review_sheet": sheet_path.name, "review_sheet_sha256": outputs.checksum(sheet_draft)}
        summary_draft.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
    return files
