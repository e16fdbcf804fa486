"""`report.html`: one page about a fit, with no scripts and nothing to fetch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.classifier.inputs import as_table
from raoloss.errors import InputError
from raoloss.features.kinds import Column, ColumnCells, infer_kind
from raoloss.features.schema import Schema
from raoloss.insight.explainer import Explainer, Slice
from raoloss.report import confusion, wording
from raoloss.report.loss_styles import loss_title
from raoloss.report.suspects import suspects
from raoloss.report.verdict import grouping_notes, verdict
from raoloss.report.votes import annotators_shown, annotators_verdict

if TYPE_CHECKING:
    from raoloss.classifier import RobustClassifier

_MOST_COLUMNS_LISTED_SINGLY, _MOST_CHANGES = 30, 60

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("raoloss.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(
    clip=wording.clip,
    counted=wording.counted,
    percent=wording.percent,
    percent_range=wording.percent_range,
    roughly=wording.roughly,
    exactly="{:,}".format,
    loss_title=loss_title,
)


def render_report(
    model: "RobustClassifier | LabelAudit",
    frame: Any,
    *,
    source: str,
    label: str,
    ids: pd.Series | None = None,
    row_numbers: np.ndarray | None = None,
    lead: Sequence[str] = (),
    test_accuracy: float | None = None,
    notes: Sequence[str] | None = None,
    column_types: Mapping[str, str] | None = None,
    next_step: str = "answer the rows that raoloss.Review asks for.",
    changes: pd.DataFrame | None = None,
    reviewers: Sequence[Mapping[str, Any]] = (),
    slices: Sequence[Slice] | None = None,
    issues: Sequence[str] = (),
) -> str:
    """Write the report on a fit or an audit.

    Args:
        model: A `RobustClassifier` that was just fitted, or a bare `LabelAudit`.
        frame: The rows that it is about, of shape (rows, columns), in any form that the classifier takes.
        source: The name of the data, for the heading.
        label: The name of its column of labels.
        ids: Your key for each row, of shape (rows,), to show beside the suspects.
        row_numbers: What to call each row, of shape (rows,). By default they are counted from 1.
        lead: A headline and further sentences, to put before the verdict on the labels.
        test_accuracy: A share between 0 and 1, to show among the figures.
        notes: Sentences to show in place of the model's own notes.
        column_types: With a bare audit, the type of any column, such as `image`. The others' types are inferred.
        next_step: What the page tells the reader to do while some labels are not verified.
        changes: From `Run.changes`.
        reviewers: From `Run.history.reviewers`.
        slices: By default they are sought in `frame`.
        issues: Sentences on other faults of the data.

    Returns:
        One HTML page, which needs no other file. Save it as UTF-8.

    Raises:
        InputError: If `frame` and the audit differ in their number of rows, or the classifier has no audit.
    """
    table = as_table(frame)
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(index=range(table.shape[0]))  # too wide to show
    numbers = np.arange(len(frame)) + 1 if row_numbers is None else row_numbers
    audit = model if isinstance(model, LabelAudit) else getattr(model, "audit_", None)
    if audit is None:
        raise InputError("A report needs a classifier that was just fitted. A model file holds no audit.")
    if len(frame) != len(audit.flagged):
        raise InputError(f"frame has {len(frame):,} rows, but the audit has {len(audit.flagged):,}")
    if isinstance(model, LabelAudit):
        trials, own_notes = [], grouping_notes(audit, [], numbers)
        columns = _inferred_columns(frame, label, column_types or {})
    else:
        own_notes = [*model.notes_, *grouping_notes(audit, model.grouped_by_, numbers)]
        trials = model.trials_.sort_values(
            [key for key in ("weight", "agreement") if key in model.trials_], ascending=False
        ).to_dict("records")
        columns = _columns(frame, model.schema_, label)
    if slices is None and audit.findings:
        kinds = {column.name: column.kind for column in columns if column.kind != "ignored"}
        slices = Explainer(frame.rename(columns=str)[list(kinds)], kinds).slices(audit)
    n_open, n_flagged = int(audit.unverified.sum()), int(audit.flagged.sum())
    has_errors = audit.noise_rate * n_open >= 1 if audit.measured else n_flagged > 0
    has_confusion = has_errors and audit.transition_matrix is not None
    return _TEMPLATES.get_template("page.html").render(
        source=source,
        label=label,
        verdict=[*lead, *verdict(audit)],
        next_step=next_step,
        made=datetime.now().astimezone().strftime("%Y-%m-%d at %H:%M %Z"),
        changes=[] if changes is None else _open_first(changes)[:_MOST_CHANGES].to_dict("records"),
        n_changes=0 if changes is None else len(changes),
        reviewers=reviewers,
        slices=slices,
        issues=issues,
        notes=own_notes if notes is None else notes,
        test_accuracy=test_accuracy,
        audit=audit,
        unlabelled=int(pd.isna(audit.error_probability).sum()),
        n_open=n_open,
        n_flagged=n_flagged,
        suspects=suspects(audit, frame, columns, ids, numbers),
        annotators=annotators_shown(audit),
        about_annotators=annotators_verdict(audit)[:1],
        heat_map=confusion.heat_map(audit) if has_confusion else None,
        labels=confusion.noise_by_label(audit).to_dict("records") if has_confusion else [],
        trials=trials,
        column_groups=[] if isinstance(model, LabelAudit) else _grouped(columns),
    )


def _open_first(changes: pd.DataFrame) -> pd.DataFrame:
    return changes.sort_values("to", key=lambda labels: labels != "", kind="stable")


def _columns(frame: pd.DataFrame, schema: Schema | None, label: str) -> list[Column]:
    """The use of each column, in the frame's order."""
    known = {column.name: column for column in schema.columns} if schema else {}
    names = [name for name in map(str, frame.columns) if name != label or name in known]
    return [known.get(name) or Column(name, "ignored", "left out before training") for name in names]


def _inferred_columns(frame: pd.DataFrame, label: str, types: Mapping[str, str]) -> list[Column]:
    return [
        Column(name, types[name], "as asked") if name in types else Column(name, *infer_kind(ColumnCells(cells)))
        for name, cells in frame.rename(columns=str).items()
        if name != label
    ]


def _grouped(columns: list[Column]) -> list[list[Column]]:
    """Each column alone or, in a wide table, with those that were read alike."""
    if len(columns) <= _MOST_COLUMNS_LISTED_SINGLY:
        return [[column] for column in columns]
    groups = defaultdict(list)
    for column in columns:
        groups[column.kind, column.reason if column.kind == "ignored" else ""].append(column)
    return list(groups.values())
