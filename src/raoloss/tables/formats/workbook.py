"""Excel workbooks (xlsx)."""

import re
import warnings
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd

from raoloss.cells.names import find_name, listing
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, TableFile, batches
from raoloss.tables.formats.layout import Layout, Row
from raoloss.tables.formats.workbook_edit import copy_with_cells
from raoloss.tables.views import Edits

# How a workbook spells what XML cannot hold, such as a carriage return. openpyxl leaves these to its caller.
_ESCAPED = re.compile(r"_x(00[01][0-9A-F]|005F|FFF[EF])_")


class Workbook(TableFile):
    """One sheet of a workbook."""

    suffixes = SUFFIXES["workbook"]
    damage = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, SyntaxError, TypeError, ValueError, OSError)

    @contextmanager
    def _table(self) -> Iterator[tuple[str, list[str], Layout]]:
        """The chosen sheet's title, column names and rows."""
        with zipfile.ZipFile(self.path) as archive:
            limits.check_unpacked(sum(part.file_size for part in archive.infolist()), self.path.stat().st_size)
        with self.path.open("rb") as stream:
            with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are not needed
                book = openpyxl.load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            title, layout = self._choose_sheet(book)
            width = max(len(row.cells) for row in (layout.header, *layout.head))
            yield title, layout.names(width), layout

    def _choose_sheet(self, book: openpyxl.Workbook) -> tuple[str, Layout]:
        if self.options.sheet is not None:
            title = find_name([sheet.title for sheet in book.worksheets], self.options.sheet, "sheet")
            return title, Layout(_rows(book[title]), self.expect, self.options.header)
        layouts = {
            sheet.title: Layout(_rows(sheet), self.expect, self.options.header)
            for sheet in book.worksheets
            if sheet.sheet_state == "visible" and any(_rows(sheet))
        }
        if not layouts:
            raise InputError("The workbook is empty.")
        scores = {
            title: (layout.n_expected, len(layout.head) > 1, len(layout.header.cells) > 1)
            for title, layout in layouts.items()
        }
        best = [title for title in layouts if scores[title] == max(scores.values())]
        if len(best) > 1:
            raise InputError(f"The sheets {listing(best)} could each be the table. Choose one with --sheet.")
        return best[0], layouts[best[0]]

    def _frames(self) -> Iterator[pd.DataFrame]:
        with self._table() as (_, names, layout):
            padding = [None] * len(names)
            for batch in batches(layout.data_rows(self.note), names):
                yield pd.DataFrame([(row.cells + padding)[: len(names)] for row in batch], columns=names, dtype=object)

    def _write(self, edits: Edits, out: Path) -> None:
        with self._table() as (title, names, layout):
            rows = [(row.line, len(row.cells)) for row in layout.data_rows(self.note)]
        # A remark may stand beside the table, far down.
        names += [""] * (max(width for _, width in rows) - len(names))
        added = [name for name in edits if name not in names]
        cells: dict[int, dict[int, Any]] = defaultdict(dict)
        for name, values in edits.items():
            column = [*names, *added].index(name) + 1
            if name in added and self.options.header is not False:
                cells[layout.header.line][column] = name
            for row, value in values.items():
                cells[rows[row][0]][column] = value
        copy_with_cells(self.path, title, cells, out)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs store a wrong size, which would cut the table short
    rows = enumerate(sheet.iter_rows(), start=1)
    while True:
        with warnings.catch_warnings(action="ignore"):
            line, cells = next(rows, (0, None))
        if cells is None:
            return
        limits.check(line, limits.ROWS, "rows")
        values = [_value(cell) for cell in cells]
        while values and values[-1] is None:
            values.pop()
        if values:
            yield Row(line, values)


def _value(cell: Any) -> Any:
    """A cell's value. Percentages and codes with leading zeros come as they are shown, as they would in a CSV."""
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value.strip()) or None
    if type(value) in (int, float):
        shown_as = cell.number_format
        if shown_as.endswith("0%"):
            return f"{value * 100:.15g}%"
        if isinstance(value, int) and re.fullmatch("00+", shown_as):
            return str(value).zfill(len(shown_as))
    return value
