"""Whether the results in a folder are an earlier round of this job, which a new `fit` may replace."""

from pathlib import Path, PurePath
from typing import Any

import numpy as np

from raoloss.errors import InputError
from raoloss.review.evidence_file import read_settings
from raoloss.tables.expressions import is_same_label
from raoloss.tables.matching import rows_with_cells
from raoloss.tables.records import Records, spelled_cells
from raoloss.workflow.inputs import TrainingData
from raoloss.workflow.outputs import EVIDENCE, MODEL, REPORT, SUMMARY, last_summary

_SAMPLED_ROWS = 64


def row_sample(records: Records) -> dict[str, Any]:
    """By which the next run knows this data: the cells of some rows drawn at random, but for running numbers."""
    columns = [name for name in records.columns if not records.is_running_number(name)] or records.columns
    rows = np.argsort(records.draws)[:_SAMPLED_ROWS]
    return {"columns": columns, "cells": spelled_cells(records.content(rows)[columns])}


def check_same_job(folder: Path, data: TrainingData, trains: bool) -> None:
    found = [name for name in (MODEL, REPORT, SUMMARY) if (folder / name).exists()]
    if not found:
        return
    if not (last := last_summary(folder)):
        content = f"a {found[0]} that is no result of raoloss fit"
    elif not is_same_label(last["label"], data.label, data.all_others):
        content = f"the results for the label {last['label']!r} of {last['data']}"
    elif not _is_same_data(folder, last, data):
        content = f"the results for other rows, which came from {last['data']} (or a column was rewritten: --ignore it)"
    elif MODEL in found and not trains:
        content = "a model, which these results would not match"
    else:
        return
    raise InputError(f"{folder} holds {content}. Choose another --out, or pass --overwrite to replace that.")


def _is_same_data(folder: Path, last: dict[str, Any], data: TrainingData) -> bool:
    """Whether half of the last run's records are still there. Without its evidence, the file's name decides."""
    if not (sample := read_settings(folder / EVIDENCE).get("row_sample")):
        return PurePath(last["data"]).name == PurePath(data.name).name
    found = rows_with_cells(data.records, sample["cells"], sample["columns"])
    return 2 * sum(map(bool, found)) >= len(found)
