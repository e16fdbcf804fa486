"""CSV and TSV."""

import csv
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import TableFile, batches, bounded_lines
from raoloss.tables.layout import Layout, Row

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_BYTES = 1 << 18
_SAMPLE_CHARACTERS = 20_000
_SAMPLE_LINES = 60
_UNKNOWN_ENCODING = (
    "This is not text in UTF-8, UTF-16 or Windows-1252. If it is text, name its encoding with --encoding."
)


class DelimitedFile(TableFile):
    suffixes = (".csv", ".tsv", ".tab", ".txt")

    def __init__(self, path: Path, name: str, expect: Sequence[str], encoding: str | None, delimiter: str | None):
        super().__init__(path, name)
        self._expect = expect
        with self._naming_the_file():
            self.encoding = encoding or self._detect_encoding()
            self.delimiter = {"tab": "\t", r"\t": "\t"}.get(delimiter or "", delimiter) or self._detect_delimiter()
        if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
            raise InputError(f"--delimiter takes one character, or the word tab, not {delimiter!r}.")
        self._encoding_is_a_guess = encoding is None and self.encoding == "cp1252"
        self.points_are_likely = self.delimiter == ","

    def _detect_encoding(self) -> str:
        with self.path.open("rb") as stream:
            # Only text beyond ASCII tells encodings apart, and it may come late. Blocks end between characters.
            blocks = (
                block + stream.readline(_SAMPLE_BYTES) for block in iter(partial(stream.read, _SAMPLE_BYTES), b"")
            )
            sample = next((block for block in blocks if not block.isascii()), b"")
        whole_pairs = sample.removesuffix(b"\n") if len(sample) % 2 else sample
        found = charset_normalizer.from_bytes(
            whole_pairs, cp_isolation=_ENCODINGS, threshold=sys.maxsize, preemptive_behaviour=False
        )
        # The first that fits, not the most like prose: by that measure UTF-8 numbers with − pass for Windows-1252.
        fitting = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in found)]
        if not fitting:
            raise InputError(_UNKNOWN_ENCODING)
        return fitting[0]

    def _detect_delimiter(self) -> str:
        sample = ""
        for count, line in enumerate(islice(self._parsed_lines(), _SAMPLE_LINES), start=1):
            sample += line
            if len(sample) > _SAMPLE_CHARACTERS and count >= 5:
                break
        if sample.count("\0") > len(sample) / 4:
            raise InputError(_UNKNOWN_ENCODING)
        if not sample or self._starts_with_lone_name(sample):
            return ","
        dialect = clevercsv.Detector().detect(sample.replace("\0", ""), delimiters=_DELIMITERS)
        return dialect.delimiter if dialect and dialect.delimiter else ","

    def _starts_with_lone_name(self, sample: str) -> bool:
        """Whether the first line is just an expected name, and is no title above a header that repeats it."""
        first_line = name_key(sample.splitlines()[0].strip('"'))
        cells = [name_key(cell.strip('"')) for cell in re.split(r"[\r\n,;\t|]", sample)]
        return first_line in map(name_key, self._expect) and first_line not in cells[1:]

    def _lines(self) -> Iterator[str]:
        try:
            with self.path.open(encoding=self.encoding, newline="") as text:
                yield from bounded_lines(text)
        except (UnicodeError, LookupError) as error:
            raise InputError(
                f"Cannot read this as {self.encoding} ({error}). Name its encoding with --encoding."
            ) from None

    def _parsed_lines(self) -> Iterator[str]:
        lines = self._lines()
        return chain([line.removeprefix("\ufeff") for line in islice(lines, 1)], lines)

    def _reader(self, quoted: bool) -> Any:
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
        quote = '"' if quoted else None
        spaces_after_quote = re.compile(rf'(?<=") +(?=[{re.escape(self.delimiter)}\r\n]|$)')
        lines = (spaces_after_quote.sub("", line) if '" ' in line else line for line in self._parsed_lines())
        return csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=True)

    @cached_property
    def _quoted(self) -> bool:
        """Many programs write tab-separated files with no quoting at all: a quotation mark there is text."""
        try:
            deque(self._reader(quoted=True) if self.delimiter == "\t" else (), maxlen=0)
        except csv.Error:
            return False
        return True

    def _rows(self) -> Iterator[Row]:
        reader, line, n_blank = self._reader(self._quoted), 1, 0
        try:
            for cells in reader:
                # A line of just "" is how a table of one column writes an empty cell.
                if any(map(str.strip, cells)) or (cells == [""] and self._has_one_column):
                    yield Row(line, cells)
                else:
                    n_blank += 1
                    limits.check(n_blank, limits.ROWS, "empty rows")
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"The row on line {line} has a quotation mark that is not closed properly ({error})."
            ) from None

    @cached_property
    def _has_one_column(self) -> bool:
        return all(len(cells) <= 1 for cells in islice(self._reader(self._quoted), _SAMPLE_LINES))

    def _table(self) -> tuple[list[str], Iterator[Row]]:
        layout = Layout(self._rows(), self._expect)
        self.notes = layout.notes
        if self._encoding_is_a_guess:
            self.notes.append(
                "The file is not UTF-8 and was read as Windows-1252. If letters look wrong, use --encoding."
            )
        names = layout.names(len(layout.header.cells))
        return names, self._fitted(layout, len(names))

    def _fitted(self, layout: Layout, width: int) -> Iterator[Row]:
        """Rows of the header's width. Either the header or all the rows may end with an extra delimiter."""
        widths = [len(row.cells) for row in layout.head]
        usual = max(set(widths), key=widths.count, default=width)
        for row in layout.data_rows():
            n_cells = len(row.cells)
            if n_cells != width:
                if n_cells != usual or any(map(str.strip, row.cells[width:] + layout.header.cells[n_cells:])):
                    raise InputError(
                        f"The header on line {layout.header.line} has {width} fields, but line {row.line} has "
                        f"{n_cells}. Quote cells that hold {self.delimiter!r}, or name the separator with --delimiter."
                    )
                row = Row(row.line, (row.cells + [""] * width)[:width])
            yield row

    def _frames(self) -> Iterator[pd.DataFrame]:
        names, rows = self._table()
        for batch in batches(rows, names):
            cells = pa.array(list(chain.from_iterable(row.cells for row in batch)), pa.large_string())
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
            columns = [cells.take(np.arange(place, len(cells), len(names))) for place in range(len(names))]
            yield pa.table(columns, names=names).to_pandas()

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        names, rows = self._table()
        changed = {row.line: (row, changes[place]) for place, row in enumerate(rows) if place in changes}
        lines = enumerate(self._lines(), start=1)
        with out.open("w", encoding=self.encoding, newline="") as text:
            for number, record in lines:
                if number in changed:
                    row, value = changed[number]
                    n_breaks = sum(len(re.findall(r"\r\n|\r|\n", cell)) for cell in row.cells)
                    record += "".join(line for _, line in islice(lines, n_breaks))
                    record = self._with_field(record, names.index(column), str(value))
                text.write(record)

    def _with_field(self, record: str, place: int, value: str) -> str:
        """Replace one field, and keep every other character of the record."""
        delimiter = re.escape(self.delimiter)
        field = (r'"(?:[^"]|"")*+"|' if self._quoted else "") + rf"[^{delimiter}\r\n]*+"
        found = re.match(rf"(?: *+(?>{field}) *+{delimiter}){{{place}}} *+({field})", record)
        if found is None:
            raise InputError(f"{self.name}: The row {record[:40]!r} has no field for the label.")
        if self._quoted and (found[1].startswith('"') or re.search(rf'["\r\n{delimiter}]', value)):
            value = '"' + value.replace('"', '""') + '"'
        return record[: found.start(1)] + value + record[found.end(1) :]
