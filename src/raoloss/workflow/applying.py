"""`raoloss apply`: a copy of the data with a reviewer's corrections."""

import filecmp
import gzip
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.atomic import atomic_path
from raoloss.cells.names import name_key
from raoloss.cells.text import as_text, computable
from raoloss.errors import InputError
from raoloss.review.evidence_file import read_settings
from raoloss.tables import Labels, ReadOptions, clean_labels, find_column, open_table
from raoloss.tables.file import SUFFIXES, TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.tables.records import Records
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.tables.sheet import name_in_sheet
from raoloss.workflow.answers import GatheredAnswers
from raoloss.workflow.job import ColumnOptions, data_checksum, job_of
from raoloss.workflow.outputs import EVIDENCE, LOG, check_folder, check_output_file, has_content, not_ours


@dataclass(frozen=True)
class Applied:
    label: str
    changes: Counter[tuple[str, str]]
    """The number of rows for each pair of old and new label. An empty label is ""."""
    confirmed: int
    notes: list[str]


def apply_corrections(
    data: str,
    sheet: str,
    out: Path,
    label: str | None,
    reading: ReadOptions,
    *,
    exact_labels: bool = False,
    overwrite: bool = False,
) -> Applied:
    """`sheet` may also be a run's folder, or its log."""
    source = Path(sheet).parent if Path(sheet).name == LOG else Path(sheet)
    check_output_file(out, [data, sheet])
    returned = None if source.is_dir() else ReturnedSheet(sheet)
    settings = read_settings((source.parent if returned else source) / EVIDENCE)
    job = job_of(settings, source) if settings else None
    known = job.columns if job else ColumnOptions()
    if job and settings["data_sha256"] and settings["data_sha256"] == data_checksum(Path(data)):
        asked = {name: value for name, value in vars(reading).items() if value is not None}
        reading = replace(job.reading, **asked)
    expected = label or known.label
    with open_table(
        data, reading, expect=[expected] if expected else list(returned.others if returned else ())
    ) as table:
        _check_format(table, out)
        frame = table.read()
        label = find_column(frame, label) if label else _label_column(frame, returned, known.label, sheet)
        if name_key(label) != name_key(known.label):
            settings, known = {}, ColumnOptions()
        exact = exact_labels or known.labels.exact or bool(returned and returned.has_exact_labels)
        labels, all_others = clean_labels(frame[label], replace(known.labels, exact=exact)), frame.drop(columns=label)
        records = _records(all_others, isinstance(table, ImageFolder), settings.get("shown"), known.id, returned)
        gathered = GatheredAnswers(None if returned else source, records, labels, all_others)
        gathered.add_edited_sheets(but=[data])
        if returned:
            gathered.add_sheet(returned)
        if not (told := gathered.history.told):
            raise InputError(
                " ".join([f"{sheet}: It has no answer for this data, so there is nothing to apply.", *gathered.notes()])
            )
        answers = {row: answer for row, answer in sorted(told.items()) if answer != labels.texts[row]}
        cells = _cells_of_new_classes(answers.values(), labels) | _cell_of_each_class(frame[label], labels)
        with tempfile.TemporaryDirectory(prefix=".raoloss-", dir=out.parent) as scratch:
            copy = Path(scratch, "corrected")
            overwrite |= not answers and out.is_file() and filecmp.cmp(out, table.path, shallow=False)
            if has_content(out) and not (
                overwrite or _is_earlier_copy(out, table, label, gathered.history.answers, copy)
            ):
                raise not_ours(out)
            table.copy_with(label, {row: cells[answer] for row, answer in answers.items()}, copy)
            _verify(copy, table, label, answers, labels)
            _put_in_place(copy, out)
    changes = Counter((labels.texts[row], answer) for row, answer in answers.items())
    return Applied(label, changes, len(told) - len(answers), gathered.notes())


def _label_column(frame: pd.DataFrame, sheet: ReturnedSheet | None, of_run: str | None, source: str) -> str:
    """A sheet that merely lies in a run's folder may be of another column, which it then does not show."""
    is_there = of_run and name_key(of_run) in map(name_key, frame)
    if sheet and not (is_there and name_key(of_run) not in map(name_key, sheet.others)):
        return sheet.label_column(frame)
    if not of_run:
        raise InputError(f"{source} holds no run that names the column of labels. Name it with --label.")
    return find_column(frame, of_run)


def _records(
    all_others: pd.DataFrame,
    is_folder: bool,
    shown: list[str] | None,
    id_column: str | None,
    sheet: ReturnedSheet | None,
) -> Records:
    """As the run knew them. Without the run, the keys in the sheet show which columns made them."""
    if shown is not None:
        kept = set(map(name_key, shown))
        columns = [name for name in all_others if name_key(name) in kept]
        id_column = (
            next((name for name in columns if name_key(name) == name_key(id_column)), None) if id_column else None
        )
        ways = [Records(all_others[columns], id_column, is_folder)]
    else:
        ways = [Records(all_others, None, is_folder)]
    if sheet is None or is_folder:
        return ways[0]
    in_sheet = {name_key(name_in_sheet(name)): name for name in all_others}
    columns = [in_sheet[key] for key in map(name_key, sheet.others) if key in in_sheet]
    if columns and not set(columns) <= set(ways[0].frame):
        ways = [Records(all_others)]
    if keys := [int(mark.key, 16) for mark in sheet.fingerprints[:1000] if mark]:
        ways += [Records(all_others[columns or list(all_others)], key) for key in (None, *(columns[:1] or all_others))]
        return next((way for way in ways if np.isin(np.array(keys, np.uint64), way.keys).mean() > 0.5), ways[0])
    return ways[0]


def _check_format(table: TableFile, out: Path) -> None:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in table.suffixes and any(suffix in suffixes for suffixes in SUFFIXES.values()):
        ending = f"a name that ends in {table.suffixes[0]}" if table.suffixes[0] else "a new folder"
        raise InputError(f"The corrected data keeps the format of {table.name}. Give --out {ending}.")
    if isinstance(table, ImageFolder) and (out.exists() or out.resolve().is_relative_to(table.path)):
        raise InputError(f"Give --out a new folder, outside {table.name}.")
    check_folder(out.parent)


def _cell_of_each_class(column: pd.Series, labels: Labels) -> dict[str, Any]:
    """How the file itself most often stores each class, as a number, a date or text."""
    cells = column.tolist()
    usual = Counter(zip(labels.texts, map(repr, cells), strict=True)).most_common()
    spelled = {repr(cell): cell for cell in cells}
    return {name: spelled[cell] for (name, cell), _ in reversed(usual)}


def _cells_of_new_classes(answers: Collection[str], labels: Labels) -> dict[str, Any]:
    cells = {name: labels.value_of(name) for name in answers if name not in labels.classes}
    for name, cell in cells.items():
        if isinstance(cell, str) and labels.values.dtype.kind in "biuf":
            raise InputError(
                f"The column {labels.values.name!r} holds no text, so it cannot take the new class {name!r}."
            )
    return cells


def _verify(copy: Path, table: TableFile, label: str, answers: Mapping[int, str], labels: Labels) -> None:
    """Read the copy back, and make sure that the answered labels differ from the data's, and nothing else does."""
    try:
        changes = table.changes_in(copy, label)
        texts = as_text(computable(pd.Series(list(changes.values()), dtype=object))).fill_null("").to_pylist()
        classes = {text: labels.find(text) or text for text in set(texts)}
        if {row: classes[text] for row, text in zip(changes, texts, strict=True)} != answers:
            raise InputError("its labels are not the answers")
    except InputError as error:
        raise InputError(
            f"Nothing was written, since raoloss cannot make an exact copy of {table.name} ({error})."
        ) from None


def _is_earlier_copy(out: Path, table: TableFile, label: str, answered: Collection[int], scratch: Path) -> bool:
    """Whether `out` is, to the byte, what an earlier round of these answers gave. Nobody's work is then lost."""
    try:
        with open_table(out, table.options) as earlier:
            changes = table.changes_in(earlier.path, label)
            if not changes or not all(row in answered and pd.notna(cell) for row, cell in changes.items()):
                return False
            table.copy_with(label, changes, scratch)
            return filecmp.cmp(scratch, earlier.path, shallow=False)
    except InputError:
        return False


def _put_in_place(copy: Path, out: Path) -> None:
    if copy.is_dir():
        copy.rename(out)
        return
    with atomic_path(out) as draft:
        if out.suffix.lower() == ".gz":
            with copy.open("rb") as plain, draft.open("wb") as file, gzip.GzipFile(out.name, "wb", 6, file) as packed:
                shutil.copyfileobj(plain, packed)
        else:
            shutil.move(copy, draft)
