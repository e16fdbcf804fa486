"""Outliers, near duplicates and test rows that are in training too, for a run's summary and its sheet."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.insight.contents import Contents
from raoloss.insight.issues import Issues, contents_of
from raoloss.report.wording import counted

_NAMED = 5


class Rows(NamedTuple):
    cells: pd.DataFrame
    features: Features
    numbers: np.ndarray
    """In their file."""


def data_issues(schema: Schema, own: Rows, test: Rows | None = None, training: Rows | None = None) -> dict[str, Any]:
    """`own` has the run's rows. A fit may have `test` rows too, and an evaluation its model's `training` rows."""
    issues = _issues(schema, own, test)
    found: dict[str, Any] = {"outliers": own.numbers[issues.outliers].tolist(), "test_rows_in_training": None}
    found["near_duplicates"] = [own.numbers[rows].tolist() for rows in issues.groups]
    if test or training:
        across = _issues(schema, training, own) if training else issues
        pairs = np.c_[(test or own).numbers[across.copies], (training or own).numbers[across.originals]]
        found["test_rows_in_training"] = [{"test_row": one, "training_row": other} for one, other in pairs.tolist()]
    return found | {"about": _sentences(**found)}


def issues_by_row(found: dict[str, Any], is_test: bool) -> dict[int, str]:
    """What the sheet says of each row, by its number."""
    said = {row: f"near duplicate of row {group[0]}" for group in found["near_duplicates"] for row in group[1:]}
    said |= dict.fromkeys(found["outliers"], "outlier")
    for test_row, training_row in map(dict.values, found["test_rows_in_training"] or ()):
        said |= (
            {test_row: f"like training row {training_row}"} if is_test else {training_row: f"like test row {test_row}"}
        )
    return said


def _issues(schema: Schema, *rows: Rows | None) -> Issues:
    parts = [one for one in rows if one]
    if any(column.kind in ("image", "vector") for column in schema.used):
        # These are embedded already. With no pretrained embedding, the slice takes all dense columns.
        width = sum(parts[-1].features.embedded) * any(column.kind == "image" for column in schema.used)
        contents = Contents({}, np.concatenate([one.features.dense[:, -width:] for one in parts]))
    else:
        contents = contents_of(pd.concat([schema.parse(one.cells) for one in parts], ignore_index=True), schema)
    return Issues(contents, len(parts[0].numbers))


def _sentences(outliers: list[int], near_duplicates: list[list[int]], test_rows_in_training: Any) -> list[str]:
    def named(items: list[Any]) -> str:
        return ", ".join(map(str, items[:_NAMED])) + ", …" * (len(items) > _NAMED)

    sentences = []
    if copies := [f"{one['test_row']} ≈ {one['training_row']}" for one in test_rows_in_training or ()]:
        sentences.append(
            f"In training too, or nearly: {counted(len(copies), 'test row')} (test ≈ training: {named(copies)})."
        )
    if outliers:
        sentences.append(f"Outliers or junk: {counted(len(outliers), 'row')} ({named(outliers)}).")
    if groups := [" ≈ ".join(map(str, rows[:3])) + " ≈ …" * (len(rows) > 3) for rows in near_duplicates]:
        rows = counted(sum(map(len, near_duplicates)), "row")
        sentences.append(f"Near duplicates: {rows} in {counted(len(groups), 'group')} ({named(groups)}).")
    return sentences
