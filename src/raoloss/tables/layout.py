"""Find the table in a grid of cells: its header, and the rows that are data rather than decoration."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from raoloss.cells.names import listing, name_key
from raoloss.cells.text import PLACEHOLDER
from raoloss.errors import InputError
from raoloss.tables.file import UNNAMED
from raoloss.tables.header import filled, find_header, is_filled, looks_like_data, starts_like_a_number

HEAD_ROWS = 100
_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合计|合計):?")
_FOOTER = re.compile(
    r"(?i)\(?\d[\d,]* (rows?|records?)\b|(data )?(sources?|notes?|quelle|fuente) ?:|```|©|copyright [©(\d]"
    r"|(generated|exported|printed|downloaded|last updated)( on| at| by| from|:| \d)|end of (report|file|data)"
)


class Row(NamedTuple):
    """A row of the grid."""

    line: int
    """Where the row starts in the file, counted from 1."""
    cells: list[Any]


class Layout:
    """The header of a grid whose blank rows are already gone, and the rows below it.

    `expect` names columns that the caller will look for. They mark the header where a title looks like one.
    If `has_header` is False, the columns are named 1, 2, 3 and so on. If it is None, a header that looks like data
    is an error.
    """

    def __init__(self, rows: Iterable[Row], expect: Sequence[str], has_header: bool | None) -> None:
        self._rest = iter(rows)
        head = list(islice(self._rest, HEAD_ROWS))
        if not head:
            raise InputError("The file is empty.")
        self._has_header, self._expected = has_header, {name_key(name) for name in expect}
        if has_header is False:
            usual = max(head, key=lambda row: sum(len(row.cells) == len(other.cells) for other in head))
            self._top, self.head = 0, head
            self.header = Row(usual.line, self.names(len(usual.cells)))
        else:
            self._top = find_header([row.cells for row in head], self._expected)
            self.header, self.head = head[self._top], head[self._top + 1 :]
        self.n_expected = len(self._expected.intersection(map(name_key, filled(self.header.cells))))

    def names(self, width: int) -> list[str]:
        """The names of the first `width` columns. One without a name is numbered."""
        if self._has_header is False:
            return [str(place) for place in range(1, width + 1)]
        cells = self.header.cells + [None] * (width - len(self.header.cells))
        return [
            " ".join(str(cell).split()) if is_filled(cell) else f"{UNNAMED}{place}"
            for place, cell in enumerate(cells[:width], start=1)
        ]

    def data_rows(self, note: Callable[[str], None]) -> Iterator[Row]:
        """`note` is told of every row that is left out."""
        rows = chain(self.head, self._rest) if self._has_header is False else self._below_header(note)
        last = deque(islice(rows, _MOST_FOOTER_ROWS))
        for row in rows:
            last.append(row)
            yield last.popleft()
        while last and (content := self._decoration(last[-1])):
            note(f"Line {last[-1].line} holds {content} and was left out.")
            last.pop()
        yield from last

    def _below_header(self, note: Callable[[str], None]) -> Iterator[Row]:
        head, header = self.head, self.header
        if self._has_header is None:
            self._check_header(note)
        if self._top:
            note(f"The header is on line {header.line}; what is above it was left out.")
        if head and _is_rule(head[0].cells):
            note(f"Line {head[0].line} underlines the header and was left out.")
            head = head[1:]
        if len(head) > 3 and _is_units(head[0].cells, [row.cells for row in head[1:]]):
            note(f"Line {head[0].line} holds units and was left out.")
            head = head[1:]
        n_headers = 0
        for row in chain(head, self._rest):
            if row.cells == header.cells and len(row.cells) > 1:
                n_headers += 1
            else:
                yield row
        if n_headers:
            note(f"Repeats of the header were left out: {n_headers:,}.")

    def _check_header(self, note: Callable[[str], None]) -> None:
        line, names = self.header.line, filled(self.header.cells)
        if not looks_like_data(self.header.cells, [row.cells for row in self.head], self._expected):
            return
        counting = [str(number) for number in range(len(names) + 1)]
        if names not in (counting[:-1], counting[1:]) and not self.n_expected == len(self._expected) > 1:
            raise InputError(
                f"Line {line} looks like data, not like names of columns: {listing(names, most=4)}. Pass --no-header, "
                f"which names the columns 1 to {len(self.header.cells)}, or --header if these are their names."
            )
        note(f"Line {line} was read as the header, though its names are numbers. If it is data, pass --no-header.")

    def _decoration(self, row: Row) -> str | None:
        """What one of the last rows holds, unless it is data."""
        above = [other.cells for other in self.head if other.line < row.line]
        if _is_total(row.cells, self.header.cells, above):
            return "totals"
        return "a footer" if _is_footer(row.cells, self.header.cells, above) else None


def _is_rule(cells: list[Any]) -> bool:
    return {bool(re.fullmatch(r"[-+=:]{3,}", text)) for text in filled(cells)} == {True}


def _is_units(cells: list[Any], below: list[list[Any]]) -> bool:
    """Whether a row has only short words such as `kg`, each above a column of numbers."""
    units = {place: str(cell).strip() for place, cell in enumerate(cells) if is_filled(cell)}
    if all(re.match(PLACEHOLDER, unit) for unit in units.values()):
        return False
    for place, unit in units.items():
        column = filled(row[place] for row in below if place < len(row))
        if len(unit) > 12 or starts_like_a_number(unit) or sum(map(starts_like_a_number, column)) <= 0.9 * len(column):
            return False
    return True


def _is_total(cells: list[Any], header: list[Any], above: list[list[Any]]) -> bool:
    """Whether a row starts with a word such as `Total` that no other row has, and goes on with sums and gaps."""
    first, *others = filled(cells) or [""]
    return (
        bool(_TOTAL.fullmatch(first))
        and len(others) < len(filled(header)) - 1
        and all(re.search(r"\d", other) for other in others)
        and not any(first in filled(row) for row in above)
    )


def _is_footer(cells: list[Any], header: list[Any], above: list[list[Any]]) -> bool:
    """Whether a row is a remark such as `Source: ...`, which would not pass for a cell of the first column."""
    if len(header) < 2 or not is_filled(cells[0]):
        return False
    first, is_alone = str(cells[0]).strip(), len(filled(cells)) == 1
    column = filled(row[0] for row in above if len(filled(row)) >= max(2, len(filled(header)) / 2))
    has_phrases = not column or sum(map(_is_phrase, column)) > 0.1 * len(column)
    if first in column:
        return False
    if _FOOTER.match(first):
        return is_alone or not has_phrases
    return is_alone and _is_phrase(first) and not has_phrases


def _is_phrase(text: str) -> bool:
    return " " in text and bool(re.search(r"[^\W\d]{3}", text))
