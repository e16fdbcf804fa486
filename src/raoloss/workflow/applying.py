"""`raoloss apply`: a copy of the data with a reviewer's corrections."""

import filecmp
import gzip
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.atomic import atomic_path
from raoloss.cells.text import as_text, computable
from raoloss.errors import InputError
from raoloss.tables import LabelOptions, Labels, ReadOptions, clean_labels, find_column, open_table
from raoloss.tables.corrections import Corrections
from raoloss.tables.file import TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.tables.reading import FORMATS
from raoloss.workflow.outputs import check_folder, check_output_file, has_content, not_ours
from raoloss.workflow.review import read_review


@dataclass(frozen=True)
class Applied:
    label: str
    changes: Counter[tuple[str, str]]
    """The number of rows for each pair of old and new label. An empty label is ""."""
    confirmed: int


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
    check_output_file(out, [data, sheet])
    corrections = Corrections(sheet)
    with open_table(data, reading, expect=[label] if label else corrections.data_columns) as table:
        _check_format(table, out)
        frame = table.read()
        label = find_column(frame, label) if label else corrections.label_column(frame)
        labels = clean_labels(frame[label], LabelOptions(exact=exact_labels or corrections.has_exact_labels))
        review = read_review([corrections], frame.drop(columns=label), labels)
        if not review.decisions:
            raise InputError(f"{sheet}: Its column corrected_label is empty, so there is nothing to apply.")
        answers = {row: review.decisions[row] for row in np.flatnonzero(review.changed).tolist()}
        cells = _cell_of_each_class(frame[label], labels)
        with tempfile.TemporaryDirectory(prefix=".raoloss-", dir=out.parent) as scratch:
            copy = Path(scratch, "corrected")
            if has_content(out) and not (overwrite or _is_earlier_copy(out, table, label, review.decisions, copy)):
                raise not_ours(out)
            table.copy_with(label, {row: cells[answer] for row, answer in answers.items()}, copy)
            _verify(copy, table, label, answers, labels)
            _put_in_place(copy, out)
    changes = Counter((labels.texts[row], answer) for row, answer in answers.items())
    return Applied(label, changes, len(review.decisions) - len(answers))


def _check_format(table: TableFile, out: Path) -> None:
    suffix = Path(out.name.lower().removesuffix(".gz")).suffix
    if suffix not in table.suffixes and any(suffix in kind.suffixes for kind in FORMATS):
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


def _verify(copy: Path, table: TableFile, label: str, answers: Mapping[int, str], labels: Labels) -> None:
    """Read the copy back, and make sure that the answered labels differ from the data's, and nothing else does."""
    try:
        changes = table.changes_in(copy, label)
        texts = as_text(computable(pd.Series(list(changes.values()), dtype=object))).fill_null("").to_pylist()
        classes = {text: labels.find(text) for text in set(texts)}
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
