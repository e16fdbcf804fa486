"""Whether the results in a folder are an earlier round of this job, which a new `fit` may replace."""

from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.tables.fingerprint import checksums
from raoloss.workflow.inputs import TrainingData
from raoloss.workflow.outputs import MODEL, REPORT, SUMMARY, last_summary

_SAMPLED_ROWS = 64


def row_sample(others: pd.DataFrame) -> dict[str, Any]:
    """By which the next run knows this data. The least checksums are a random sample, whatever the rows' order."""
    return {"columns": list(others), "checksums": np.unique(checksums(others))[:_SAMPLED_ROWS].tolist()}


def check_same_job(folder: Path, data: TrainingData) -> None:
    found = [name for name in (MODEL, REPORT, SUMMARY) if (folder / name).exists()]
    if not found:
        return
    if not (last := last_summary(folder)):
        content = f"a {found[0]} that is no result of raoloss fit"
    elif name_key(last["label"]) != name_key(data.label):
        content = f"the results for the label {last['label']!r} of {last['data']}"
    elif not _is_same_data(last, data):
        content = f"the results for other rows, which came from {last['data']}"
    else:
        return
    raise InputError(f"{folder} holds {content}. Choose another --out, or pass --overwrite to replace that.")


def _is_same_data(last: dict[str, Any], data: TrainingData) -> bool:
    """Whether half of the last run's rows are still there or, where that cannot be told, the file has its name."""
    names = {name_key(name): name for name in data.all_others}
    sample = last.get("row_sample") or {"columns": [column["name"] for column in last["columns"]], "checksums": []}
    shared = [names[key] for key in map(name_key, sample["columns"]) if key in names]
    if sample["checksums"] and len(shared) == len(sample["columns"]):
        return bool(np.isin(sample["checksums"], checksums(data.all_others[shared])).mean() >= 0.5)
    return PurePath(last["data"]).name == PurePath(data.name).name and 2 * len(shared) >= len(sample["columns"])
