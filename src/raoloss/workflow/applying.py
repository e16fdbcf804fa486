"""`raoloss apply`: a copy of the data with a reviewer's corrections."""

import gzip
import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raoloss.atomic import atomic_path
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables import Labels, ReadOptions, clean_labels, find_column, open_table
from raoloss.tables.corrections import Corrections
from raoloss.tables.file import TableFile
from raoloss.tables.folder import ImageFolder
from raoloss.tables.reading import FORMATS
from raoloss.workflow.outputs import check_folder, check_output_file
from raoloss.workflow.review import read_review


@dataclass(frozen=True)
class Applied:
    label: str
    changes: Counter[tuple[str, str]]
    """The number of rows for each pair of old and new label. An empty label is ""."""
    confirmed: int


def apply_corrections(data: str, sheet: str, out: Path, label: str | None, reading: ReadOptions) -> Applied:
    check_output_file(out, [data, sheet])
    corrections = Corrections(sheet)
    with open_table(data, reading, expect=[label] if label else corrections.data_columns) as table:
        _check_format(table, out)
        frame = table.read()
        label = find_column(frame, label) if label else corrections.label_column(frame)
        labels = clean_labels(frame[label])
        review = read_review([corrections], frame.drop(columns=label), labels)
        if not review.decisions:
            raise InputError(f"{sheet}: Its column corrected_label is empty, so there is nothing to apply.")
        answers = {row: review.decisions[row] for row in np.flatnonzero(review.changed).tolist()}
        cells = _cell_of_each_class(frame[label], labels)
        _write(table, label, {row: cells[answer] for row, answer in answers.items()}, out)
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
    """How the file itself stores each class, as a number, a date or text."""
    stored = dict(zip(as_text(column).to_pylist(), column.tolist(), strict=True))
    return {
        text: stored.get(text, value) if isinstance(value, str) else value for text, value in labels.classes.items()
    }


def _write(table: TableFile, label: str, changes: Mapping[int, Any], out: Path) -> None:
    with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
        plain = Path(scratch, "corrected")
        table.copy_with(label, changes, plain)
        if plain.is_dir():
            plain.rename(out)
            return
        with atomic_path(out) as draft:
            if out.suffix.lower() == ".gz":
                with (
                    plain.open("rb") as source,
                    draft.open("wb") as file,
                    gzip.GzipFile(out.name, "wb", 6, file) as packed,
                ):
                    shutil.copyfileobj(source, packed)
            else:
                plain.rename(draft)
