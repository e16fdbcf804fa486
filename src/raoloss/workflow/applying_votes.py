"""`raoloss apply` with annotators. Where items have several answers, those stay, and the results get new columns."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.cells.names import listing, name_key
from raoloss.cells.text import as_text, tidy
from raoloss.checks.leaks import CONSENSUS, REVIEWED
from raoloss.errors import InputError
from raoloss.labels.annotations import UNNAMED
from raoloss.review.evidence_file import read_run
from raoloss.review.history import History
from raoloss.tables import Labels
from raoloss.tables.file import TableFile
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.tables.sheet import VOTES
from raoloss.tables.voted_labels import VotedLabels
from raoloss.workflow.answers import resumed
from raoloss.workflow.job import ColumnOptions
from raoloss.workflow.layouts import Items
from raoloss.workflow.outputs import not_exact

_NAMES_LISTED = 5


def layout_of_sheet(sheet: ReturnedSheet, frame: pd.DataFrame) -> ColumnOptions:
    """For a sheet that is away from its run: the columns that it hides, and whose names or cells its votes quote."""
    listed = " ".join(re.findall(r"×\d+ (\(.*?\))(?:; |$)", "; ".join(sheet[VOTES][:5000])))
    quoted = {name_key(name) for name in re.split(r"^\(|\) \(|\)$|, ", listed)}
    shown = sheet.data_columns(frame)
    hidden = [name for name in frame if name not in shown.values()]
    has_id = any(mark and mark.content for mark in sheet.fingerprints)
    key = next(iter(shown.values()), None) if has_id else None  # a sheet shows the ID first
    if (wide := [name for name in hidden if name_key(name) in quoted])[1:]:
        return ColumnOptions(wide[0], key, more_labels=wide[1:])
    shares = {name: np.mean([name_key(cell) in quoted for cell in _distinct(frame[name])] or 0) for name in hidden}
    annotator = max(shares, key=lambda name: shares[name], default=None)
    if annotator is None or not shares[annotator]:
        raise InputError(
            f"{sheet.name}: Cannot tell which columns hold the votes that it shows. Put it into its run's folder."
        )
    return ColumnOptions(sheet.label_column(frame.drop(columns=annotator)), key, annotator=annotator)


def _distinct(cells: pd.Series) -> list[str]:
    return tidy(as_text(cells)).drop_null().unique()[:1000].to_pylist()


def replaced_answers(labels: Labels, answers: Mapping[int, str]) -> list[str]:
    """Where each item has one answer, a correction takes its place in the copy. This says whose answers those are."""
    if not isinstance(labels, VotedLabels) or labels.answers is None:
        return []
    names = labels.answers.iloc[list(answers)].dropna(subset="label")["annotator"].fillna(UNNAMED).value_counts()
    if not len(names):
        return []
    listed = ", ".join(f"{count:,} by {name}" for name, count in names.head(_NAMES_LISTED).items())
    more = f", {names.iloc[_NAMES_LISTED:].sum():,} by others" if len(names) > _NAMES_LISTED else ""
    return [
        f"In the copy, corrections replace annotators' answers: {listed}{more}. Keep the original file if you need "
        "what they said."
    ]


def copy_with_results(
    table: TableFile, frame: pd.DataFrame, items: Items, history: History, evidence_file: Path | None, copy: Path
) -> list[str]:
    """Write the copy, check it, and say what it holds. `evidence_file` is that of a run on this very data, if any."""
    told = history.told
    consensus = _consensus(evidence_file, history) if evidence_file else []
    # An older release may have taken different records that share a key for one item.
    results = {CONSENSUS: consensus} if len(consensus) == len(items.all_others) else {}
    results[REVIEWED] = [told.get(item, "") for item in range(len(items.all_others))]
    table.copy_adding({name: _cells(texts, items) for name, texts in results.items()}, copy)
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


def _cells(texts: list[str], items: Items) -> list[Any]:
    values = {text: items.labels.value_of(text) if text else None for text in set(texts)}
    if len({type(value) for value in values.values() if value is not None}) > 1:  # a reviewer's new class is text
        values = {text: text or None for text in values}
    return [values[texts[item]] for item in items.of_line.tolist()]
