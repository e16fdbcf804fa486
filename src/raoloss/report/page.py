"""`report.html`: one page about a fit, with no scripts and nothing to fetch."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jinja2
import numpy as np
import pandas as pd

from raoloss.features.schema import Column, Schema
from raoloss.report import confusion, wording
from raoloss.report.effort import Effort
from raoloss.report.embedded import chart
from raoloss.report.loss_styles import loss_title
from raoloss.report.suspects import suspects

if TYPE_CHECKING:
    from raoloss.classifier import RobustClassifier

_MOST_COLUMNS_LISTED_SINGLY = 30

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
    model: "RobustClassifier",
    frame: pd.DataFrame,
    *,
    source: str,
    label: str,
    ids: pd.Series | None = None,
    test_accuracy: float | None = None,
    notes: Sequence[str] = (),
) -> str:
    """The page for a `model` just fitted on the rows of `frame`. Save it as UTF-8.

    `source` names the data and `label` its column of labels. `ids` has the user's key for each row.
    """
    audit, effort = model.audit_, Effort(model.audit_)
    columns = _columns(frame, model.schema_, label)
    has_errors = effort.wrong >= 1
    return _TEMPLATES.get_template("page.html").render(
        source=source,
        label=label,
        notes=notes,
        test_accuracy=test_accuracy,
        audit=audit,
        unlabelled=int(np.isnan(audit.error_probability).sum()),
        effort=effort,
        has_errors=has_errors,
        suspects=suspects(audit, frame, columns, ids),
        effort_chart=chart(effort.draw, 5, 3.2) if has_errors else None,
        changes=confusion.commonest_changes(audit).to_dict("records"),
        heat_map=confusion.heat_map(audit),
        spread_evenly=confusion.is_spread_evenly(audit),
        class_map=confusion.class_map(audit) if has_errors else None,
        labels=confusion.noise_by_label(audit).to_dict("records"),
        trials=model.trials_.sort_values(["weight", "agreement"], ascending=False).to_dict("records"),
        column_groups=_grouped(columns),
    )


def _columns(frame: pd.DataFrame, schema: Schema | None, label: str) -> list[Column]:
    """The use of each column, in the frame's order."""
    known = {column.name: column for column in schema.columns} if schema else {}
    names = [name for name in map(str, frame.columns) if name != label or name in known]
    return [known.get(name) or Column(name, "ignored", "left out before training") for name in names]


def _grouped(columns: list[Column]) -> list[list[Column]]:
    """Each column alone or, in a wide table, with those that were read alike."""
    if len(columns) <= _MOST_COLUMNS_LISTED_SINGLY:
        return [[column] for column in columns]
    groups = defaultdict(list)
    for column in columns:
        groups[column.kind, column.reason if column.kind == "ignored" else ""].append(column)
    return list(groups.values())
