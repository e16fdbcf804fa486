"""Whether the results in a folder are an earlier round of this job, which a new `fit` may replace."""

from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.review.evidence_file import read_settings
from raoloss.tables.first_sheet import rows_by_checksum
from raoloss.tables.matching import GONE
from raoloss.tables.records import Records, combined, parsed_cells, spelled_cells
from raoloss.tables.returned_sheet import ReturnedSheet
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
    elif name_key(last["label"]) != name_key(data.label):
        content = f"the results for the label {last['label']!r} of {last['data']}"
    elif not _is_same_data(folder, last, data):
        content = f"the results for other rows, which came from {last['data']}"
    elif MODEL in found and not trains:
        content = "a model, which these results would not match"
    else:
        return
    raise InputError(f"{folder} holds {content}. Choose another --out, or pass --overwrite to replace that.")


def _is_same_data(folder: Path, last: dict[str, Any], data: TrainingData) -> bool:
    """Whether half of the last run's columns and rows are still there. Where rows cannot be told, the name decides."""
    sample = read_settings(folder / EVIDENCE).get("row_sample")
    columns = sample["columns"] if sample else [column["name"] for column in last["columns"]]
    records = data.records if not data.ignored else replace(data.records, frame=data.all_others)
    shared = {found: place for place, name in enumerate(columns) if (found := records.find(name))}
    if 2 * len(shared) < len(columns):
        return False
    if not sample:
        return PurePath(last["data"]).name == PurePath(data.name).name or _fits_first_sheet(
            folder / last["review_sheet"], data
        )
    then = parsed_cells(sample["cells"], len(columns))[:, list(shared.values())]
    now = np.array([records.digests(name) for name in shared])
    lasting = np.array([np.isin(old, new).mean() >= 0.9 for old, new in zip(then.T, now, strict=True)])
    telling = lasting & np.array([name != records.id_column for name in shared])
    if lasting.mean() >= 0.75 and len(set(combined(then.T[telling], len(then)))) >= 0.9 * len(then):
        then, now = then[:, lasting], now[lasting]  # a few columns were respelled
    return bool(np.isin(combined(then.T, len(then)), combined(now, len(records.frame))).mean() >= 0.5)


def _fits_first_sheet(path: Path, data: TrainingData) -> bool:
    """A run of 0.2 kept no sample of its rows, but its sheet has a checksum of each."""
    try:
        return bool((rows_by_checksum(ReturnedSheet(path), data.all_others) != GONE).mean() >= 0.5)
    except InputError:
        return False
