"""`raoloss apply` where each row has one label: a correction takes its place, in the form that the file uses."""

import filecmp
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from raoloss.cells.names import listing
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables import Labels, open_table
from raoloss.tables.file import TableFile
from raoloss.workflow.outputs import not_exact

_RESTATING_SHARE = 0.9


def copy_with_answers(
    table: TableFile, column: pd.Series, labels: Labels, answers: Mapping[int, str], copy: Path
) -> None:
    """Write the copy, and check it."""
    table.copy_with(str(column.name), labels.cells(column, answers), copy)
    _verify(copy, table, column, answers, labels)


def _verify(copy: Path, table: TableFile, column: pd.Series, answers: Mapping[int, str], labels: Labels) -> None:
    """Read the copy back, and make sure that the answered labels differ from the data's, and nothing else does."""
    try:
        changes = table.changes_in(copy, str(column.name))
        cells = column.astype(object).tolist()
        read_back = pd.Series([changes.get(row, cell) for row, cell in enumerate(cells)], dtype=object)
        read_back = read_back.astype(column.dtype) if column.dtype == "float32" else read_back
        if dict(zip(changes, labels.texts_of(read_back)[list(changes)], strict=True)) != answers:
            raise InputError("its labels are not the answers")
    except InputError as error:
        raise not_exact(table.name, error) from None


def notes_on_restating(others: pd.DataFrame, labels: Labels, answers: Mapping[int, str]) -> list[str]:
    """A note on the columns with a value of their own for each class, such as its name beside its number.

    Nearly all rows must have their class's value, not all: an earlier round may have corrected some.
    """
    names, is_labelled = [], labels.texts != ""
    for name, cells in others[is_labelled].items() if answers and len(labels.classes) > 1 else ():
        texts = as_text(cells).dictionary_encode()
        if len(texts.dictionary) == len(labels.classes):
            shares = pd.crosstab(labels.texts[is_labelled], texts.indices.fill_null(-1).to_numpy(), normalize="index")
            if shares.idxmax(axis=1).is_unique and shares.max(axis=1).mean() >= _RESTATING_SHARE:
                names.append(str(name))
    note = f"These columns restate the label, and still have the old class in the corrected rows: {listing(names)}."
    return [note] if names else []


def is_earlier_copy(out: Path, table: TableFile, label: str, answered: Collection[int], scratch: Path) -> bool:
    """Whether `out` is, to the byte, what an earlier round of these answers gave. Nobody's work is then lost."""
    try:
        with open_table(out, table.options) as earlier:
            changes = table.changes_in(earlier.path, label)
            if not changes or not all(row in answered and cell is not None for row, cell in changes.items()):
                return False
            table.copy_with(label, changes, scratch)
            return filecmp.cmp(scratch, earlier.path, shallow=False)
    except InputError:
        return False
