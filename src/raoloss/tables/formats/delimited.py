"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, ReadOptions, rows_a_chunk
from raoloss.tables.formats.dialect import Dialect, detect_delimiter, holds_whole_rows, named_delimiter, quotes_are_text
from raoloss.tables.formats.layout import HEAD_ROWS, Layout, Row
from raoloss.tables.formats.text import TextFile
from raoloss.tables.views import Edits


class DelimitedFile(TextFile):
    """A text file whose fields are set apart by one character."""

    suffixes = SUFFIXES["text"]

    def __init__(self, path: Path, name: str, options: ReadOptions, expect: Sequence[str]) -> None:
        super().__init__(path, name, options, expect)
        with self._naming_the_file():
            self.delimiter = named_delimiter(options.delimiter or detect_delimiter(self._content(), expect))
        self.options = replace(self.options, delimiter=self.delimiter)
        self.points_are_likely = self.delimiter == ","

    def _content(self) -> Iterator[str]:
        """The lines with their ends, without ever holding an endless one."""
        for place, block in enumerate(self._text_blocks()):
            lines = io.StringIO(block if place else block.removeprefix("\ufeff"), newline="").readlines()
            limits.check(max(map(len, lines), default=0), limits.LINE_LENGTH, "characters in one line")
            yield from lines

    def _check_size(self) -> None:
        if self.path.stat().st_size <= limits.ROWS:  # so short a file is soon read
            return
        records = filter(any, Dialect(self.delimiter).reader(self._content()))
        with suppress(csv.Error):  # reading the rows will name the line
            layout = Layout(map(Row, count(1), islice(records, HEAD_ROWS)), self.expect, self.options.header)
            most = min(limits.ROWS, limits.CELLS // len(layout.header.cells))
            if sum(block.count(b"\n") for block in self._blocks()) >= most:  # a row may have several lines
                limits.check_size(len(layout.head) + sum(1 for _ in islice(records, most)), len(layout.header.cells))

    @cached_property
    def _dialect(self) -> Dialect:
        has_quotes = any(b'"' in block for block in self._blocks())
        if has_quotes and quotes_are_text(self._content(), self.delimiter):
            self.note("The quotation marks do not enclose cells, so they were read as text.")
            return Dialect(self.delimiter, quoted=False)
        return Dialect(self.delimiter)

    @cached_property
    def _has_one_column(self) -> bool:
        return all(len(cells) <= 1 for cells in islice(self._dialect.reader(self._content()), HEAD_ROWS))

    def _rows(self) -> Iterator[Row]:
        n_blank, told = 0, False
        for record in self._dialect.records(self._content()):
            line, cells, lines = record
            if len(lines) > 1 and not told and holds_whole_rows(record, self.delimiter):
                self.note(f"Lines {line} to {line + len(lines) - 1} are one row, as quotation marks join them.")
                told = True
            # A line of just "" is how a table of one column writes an empty cell.
            if any(map(str.strip, cells)) or (cells == [""] and self._has_one_column):
                is_padded = self.delimiter == " " and lines[-1].rstrip("\r\n").endswith(" ")
                yield Row(line, cells[:-1] if is_padded else cells)
            else:
                n_blank += 1
                limits.check(n_blank, limits.ROWS, "empty rows")

    def _layout(self) -> tuple[Layout, list[str]]:
        """With the names of the columns."""
        layout = Layout(self._rows(), self.expect, self.options.header)
        return layout, layout.names(len(layout.header.cells))

    def _fitted(self, layout: Layout, width: int) -> Iterator[Row]:
        """Rows of the header's width. The usual row may lack the last fields, or end with extra delimiters."""
        widths = [len(row.cells) for row in layout.head]
        usual = max(set(widths), key=widths.count, default=width)
        lacks_named_fields = any(map(str.strip, layout.header.cells[usual:]))
        if lacks_named_fields and usual > 1:
            self.note(f"Rows have {usual} of the header's {width} fields. The last ones count as empty.")
        for row in layout.data_rows(self.note):
            n_cells = len(row.cells)
            if n_cells != width:
                is_short = 1 < usual <= n_cells < width
                is_padded = n_cells == usual and not lacks_named_fields and not any(map(str.strip, row.cells[width:]))
                if not (is_short or is_padded):
                    cure = f"Quote cells that hold {self.delimiter!r}" if n_cells > width else "Complete or delete it"
                    raise InputError(
                        f"Line {layout.header.line} has {width} fields, but line {row.line} has {n_cells}. {cure}, or "
                        "name the separator with --delimiter."
                    )
                row = Row(row.line, (row.cells + [""] * width)[:width])
            yield row

    def _frames(self) -> Iterator[pd.DataFrame]:
        layout, names = self._layout()
        rows, size = self._fitted(layout, len(names)), rows_a_chunk(len(names))
        # One flat list, since thousands of rows held as lists keep the garbage collector busy.
        while texts := list(chain.from_iterable(row.cells for row in islice(rows, size))):
            cells = pc.utf8_trim_whitespace(pa.array(texts, pa.large_string()))
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
            columns = [cells.take(np.arange(place, len(cells), len(names))) for place in range(len(names))]
            yield pa.table(columns, names=names).to_pandas()

    def _write(self, edits: Edits, out: Path) -> None:
        layout, names = self._layout()
        added = [name for name in edits if name not in names]
        places = {name: [*names, *added].index(name) for name in edits}
        edited = set().union(*edits.values())
        rows = {row.line: at for at, row in enumerate(self._fitted(layout, len(names))) if added or at in edited}
        with self._writing(out) as text:
            text.write("\ufeff" if next(self._text_blocks()).startswith("\ufeff") else "")
            for line, cells, lines in self._dialect.records(self._content()):
                fields = {}
                if (row := rows.get(line)) is not None:
                    fields = dict.fromkeys(added) | {name: edits[name][row] for name in edits if row in edits[name]}
                elif self.options.header is not False and (line == layout.header.line or cells == layout.header.cells):
                    fields = {name: name for name in added}
                record = "".join(lines)
                for name, cell in fields.items():
                    record = self._dialect.with_field(record, places[name], "" if cell is None else str(cell))
                text.write(record)
