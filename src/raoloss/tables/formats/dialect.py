"""How a text file separates and quotes its fields."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from raoloss.cells.names import name_key
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.formats.text import UNKNOWN_ENCODING

_DELIMITERS = ["\t", ";", "|", ","]  # in a tie the earlier wins, since texts and numbers often hold commas
_NAMED_DELIMITERS = {"tab": "\t", r"\t": "\t", "space": " "}
_SAMPLE_LINES = 60


class CsvRecord(NamedTuple):
    """A row's cells, with the lines of the file that spell them, and the number of the first."""

    line: int
    cells: list[str]
    lines: list[str]


@dataclass(frozen=True)
class Dialect:
    """The delimiter of a text file, and whether it quotes fields."""

    delimiter: str
    quoted: bool = True
    """Many programs write no quoting at all: a quotation mark in their files is text."""

    def reader(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Each record's cells, without the checks of `records`."""
        csv.field_size_limit(max(csv.field_size_limit(), limits.LINE_LENGTH))
        # Not strict, which would refuse a space after a closing quotation mark.
        return csv.reader(
            lines, delimiter=self.delimiter, quotechar='"' if self.quoted else None, skipinitialspace=True
        )

    def records(self, lines: Iterable[str]) -> Iterator[CsvRecord]:
        """Raises for quoting that is broken."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for line in lines:
                taken.append(line)
                yield line

        number = 1
        try:
            for cells in self.reader(remembered()):
                if '"' in taken[0] and not self._record.fullmatch("".join(taken)):
                    raise csv.Error
                yield CsvRecord(number, cells, taken)
                number, taken = number + len(taken), []
        except csv.Error:
            raise InputError(f"The row on line {number} has a quotation mark that is not closed properly.") from None

    @cached_property
    def _field(self) -> str:
        plain = rf"[^{re.escape(self.delimiter)}\r\n]*+"
        return rf'"(?:[^"]++|"")*+"|(?!"){plain}' if self.quoted else plain

    @cached_property
    def _field_and_delimiter(self) -> str:
        gap = " ++" if self.delimiter == " " else f" *+{re.escape(self.delimiter)} *+"
        return f"(?>{self._field}){gap}"

    @cached_property
    def _record(self) -> re.Pattern[str]:
        return re.compile(rf" *+(?:{self._field_and_delimiter})*+(?>{self._field})\s*")

    def with_field(self, record: str, place: int, value: str) -> str:
        """Replace one field, and keep every other character of the record."""
        found = re.match(rf" *+(?:{self._field_and_delimiter}){{{place}}}({self._field})", record)
        if found is None:  # the row ends early
            content = record.rstrip("\r\n")
            missing = place + 1 - len(next(self.reader([content.rstrip(" ")])))
            return content + self.delimiter * missing + self._spelled(value) + record[len(content) :]
        return record[: found.start(1)] + self._spelled(value, found[1]) + record[found.end(1) :]

    def _spelled(self, value: str, old: str = "") -> str:
        if self.quoted and (
            old.startswith('"') or set(value) & {*'"\r\n', self.delimiter} or (not value and self.delimiter == " ")
        ):
            return '"' + value.replace('"', '""') + '"'
        return value


def named_delimiter(name: str) -> str:
    """The character that a value of --delimiter stands for."""
    delimiter = _NAMED_DELIMITERS.get(name, name)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter takes one character, or the word tab or space, not {name!r}.")
    return delimiter


def detect_delimiter(lines: Iterable[str], expect: Sequence[str]) -> str:
    """The delimiter that splits most of a file's first lines alike. `expect` names columns that the caller needs."""
    sample = "".join(islice(lines, _SAMPLE_LINES))
    if sample.count("\0") > len(sample) / 4:
        raise InputError(UNKNOWN_ENCODING)
    if not sample or _starts_with_lone_name(sample, expect):
        return ","
    unquoted = re.sub(r'"[^"]*"', "", sample).splitlines()

    def lines_split_alike(delimiter: str) -> int:
        return max(Counter(line.count(delimiter) for line in unquoted if delimiter in line).values(), default=0)

    return max(filter(lines_split_alike, _DELIMITERS), key=lines_split_alike, default=",")


def _starts_with_lone_name(sample: str, expect: Sequence[str]) -> bool:
    """Whether the first line is just an expected name, and is no title above a header that repeats it."""
    first_line = name_key(sample.splitlines()[0].strip('"'))
    cells = [name_key(cell.strip('"')) for cell in re.split(r"[\r\n,;\t|]", sample)]
    return first_line in map(name_key, expect) and first_line not in cells[1:]


def quotes_are_text(lines: Iterable[str], delimiter: str) -> bool:
    """Whether a file has no quoting: it is broken TSV if read as quoted, or all it quotes is runs of whole rows."""
    most_lines, is_tsv = 1, delimiter == "\t"
    try:
        for record in Dialect(delimiter).records(lines):
            if len(record.lines) > 1:
                if not holds_whole_rows(record, delimiter):
                    return False
                most_lines = max(most_lines, len(record.lines))
            elif not is_tsv and record.lines[0].count(delimiter) >= len(record.cells) > 0:
                return False
    except InputError:
        return is_tsv
    # Texts seldom hold tabs, but two lines of one may well hold a comma each.
    return most_lines >= (2 if is_tsv else 3)


def holds_whole_rows(record: CsvRecord, delimiter: str) -> bool:
    """Whether each of a record's lines has the fields of a row of its own."""
    widths = {line.count(delimiter) + 1 for line in record.lines if line.strip()}
    return len(widths) == 1 and widths != {1} and (delimiter == "\t" or widths == {len(record.cells)})
