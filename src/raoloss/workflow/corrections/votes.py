"""`raoloss apply` with annotators. Where items have several answers, those stay, and the results get new columns."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.checks.leaks import CONSENSUS, REVIEWED
from raoloss.errors import InputError
from raoloss.review.evidence_file import read_run
from raoloss.review.history import History
from raoloss.tables.file import TableFile
from raoloss.workflow.answers import resumed
from raoloss.workflow.outputs import not_exact
from raoloss.workflow.reading.data import LabelledData


def copy_with_results(
    table: TableFile, frame: pd.DataFrame, data: LabelledData, history: History, evidence_file: Path | None, copy: Path
) -> list[str]:
    """Write the copy, check it, and say what it holds. `evidence_file` is that of a run on this very data, if any."""
    told = history.told
    consensus = _consensus(evidence_file, history) if evidence_file else []
    # An older release may have taken different records that share a key for one item.
    results = {CONSENSUS: consensus} if len(consensus) == data.records.n_rows else {}
    results[REVIEWED] = [told.get(item, "") for item in range(data.records.n_rows)]
    table.copy_adding({name: _cells(texts, data) for name, texts in results.items()}, copy)
    try:
        table.changes_in(copy, *results)
    except InputError as error:
        raise not_exact(table.name, error) from None
    notes = [f"Every annotator's answer is kept. The column {REVIEWED!r} has the reviewers' answers."]
    if CONSENSUS in results:
        notes[0] += f" {CONSENSUS!r} has those too, and for the other items the estimated consensus."
    else:
        notes.append(f"To get {CONSENSUS!r} too, run fit on this data, and give apply that run's folder.")
    if replaced := [name for name in results if name in frame]:
        notes.append(f"The data already had {listing(replaced)}, which the copy has anew.")
    return notes


def _consensus(evidence_file: Path, history: History) -> list[str]:
    """Each item's consensus after the answers. A model's guess for an item that nobody answered is none."""
    stored = read_run(evidence_file)
    audit = resumed(stored.evidence, stored.features, stored.draws, history).audit
    return np.where(np.isnan(audit.error_probability), "", audit.suggested_label).tolist()


def _cells(texts: list[str], data: LabelledData) -> list[Any]:
    values = {text: data.labels.value_of(text) if text else None for text in set(texts)}
    if len({type(value) for value in values.values() if value is not None}) > 1:  # a reviewer's new class is text
        values = {text: text or None for text in values}
    return [values[texts[item]] for item in data.of_line.tolist()]
