"""The folder of `fit`'s results. It has one writer at a time, who replaces only an earlier round of the same job."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path, PurePath
from typing import Any

import filelock
import numpy as np

from raoloss.atomic import drafts_in, finish_draft
from raoloss.errors import InputError
from raoloss.review.evidence_file import read_settings
from raoloss.tables.expressions import is_same_label
from raoloss.tables.identity.matching import rows_with_cells
from raoloss.tables.identity.records import Records, spelled_cells
from raoloss.workflow.outputs import EVIDENCE, MODEL, REPORT, SUMMARY, check_folder, is_in_use, last_summary
from raoloss.workflow.reading.data import LabelledData

_SAMPLED_ROWS = 64


def locked(folder: Path) -> filelock.AcquireReturnProxy:
    """Be the folder's only writer. The system frees the lock of a process that dies."""
    check_folder(folder)
    try:
        return filelock.FileLock(folder / ".raoloss.lock").acquire(timeout=0)
    except filelock.Timeout:
        raise InputError(f"Another raoloss is writing to {folder}. Wait for it, or choose another --out.") from None


@contextmanager
def new_run(folder: Path, outdated: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a folder for drafts. Once all are complete, they replace their namesakes, and `outdated` files go.

    The summary goes last. A stop before it does no harm: the old summary makes the new sheet count as an edited one,
    which is kept, and the evidence has the checksum of its own model.
    """
    with drafts_in(folder) as drafts:
        yield drafts
        names = sorted((draft.name for draft in drafts.iterdir()), key=lambda name: name == SUMMARY)
        for name in names:
            finish_draft(drafts / name, folder / name)
        if in_use := next(filter(is_in_use, [*outdated, *(folder / name for name in names)]), None):
            kept = drafts.rename(next(path for n in count(2) if not (path := folder / f"run-{n}").exists()))
            raise InputError(f"Another program has {in_use} open, so the new results are in {kept}.")
        for file in (file for file in outdated if file.name not in names):
            file.unlink(missing_ok=True)
        for name in names:
            (drafts / name).replace(folder / name)


def row_sample(records: Records) -> dict[str, Any]:
    """By which the next run knows this data: the cells of some rows drawn at random."""
    rows = np.argsort(records.draws)[:_SAMPLED_ROWS]
    return {"columns": records.columns, "cells": spelled_cells(records.content(rows))}


def check_same_job(folder: Path, data: LabelledData, trains: bool) -> None:
    found = [name for name in (MODEL, REPORT, SUMMARY) if (folder / name).exists()]
    if not found:
        return
    if not (last := last_summary(folder)):
        content = f"a {found[0]} that is no result of raoloss fit"
    elif not is_same_label(last["label"], data.label, data.all_others):
        content = f"the results for the label {last['label']!r} of {last['data']}"
    elif last["target"] != data.labels.kind:
        content = f"the results of --target {last['target']}"
    elif not _is_same_data(folder, last, data):
        content = f"the results for other rows, which came from {last['data']} (or a column was rewritten: --ignore it)"
    elif MODEL in found and not trains:
        content = "a model, which these results would not match"
    else:
        return
    raise InputError(f"{folder} holds {content}. Choose another --out, or pass --overwrite to replace that.")


def _is_same_data(folder: Path, last: dict[str, Any], data: LabelledData) -> bool:
    """Whether half of the last run's records are still there. Without their cells, the file's name decides."""
    sample = read_settings(folder / EVIDENCE).get("row_sample")
    if not sample or not sample["columns"]:
        return PurePath(last["data"]).name == PurePath(data.table.name).name
    found = rows_with_cells(data.records, sample["cells"], sample["columns"])
    return 2 * sum(map(bool, found)) >= len(found)
