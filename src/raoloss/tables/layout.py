"""Find the table in a grid of cells: its header, and the rows that are data rather than decoration."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from raoloss.cells.names import name_key
from raoloss.cells.text import PLACEHOLDER
from raoloss.errors import InputError
from raoloss.tables.file import UNNAMED

HEAD_ROWS = 100
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合计|合計):?")


class Row(NamedTuple):
    line: int
    """Where the row starts in the file, counted from 1."""
    cells: list[Any]


def is_filled(cell: Any) -> bool:
    return cell is not None and not (isinstance(cell, str) and (not cell or cell.isspace()))


def _filled(cells: Iterable[Any]) -> list[str]:
    return [str(cell).strip() for cell in cells if is_filled(cell)]


class Layout:
    """The header of a grid whose blank rows are already gone, and the rows below it.

    `expect` names columns that the caller will look for. They mark the header where a title looks like one.
    """

    def __init__(self, rows: Iterable[Row], expect: Sequence[str]) -> None:
        self._rest = iter(rows)
        head = list(islice(self._rest, HEAD_ROWS))
        if not head:
            raise InputError("The file is empty.")
        top, self.n_expected = _find_header(head, {name_key(name) for name in expect})
        self.header, self.head = head[top], head[top + 1 :]
        self.notes = [f"The header is on line {self.header.line}; what is above it was left out."] if top else []

    def names(self, width: int) -> list[str]:
        cells = self.header.cells + [None] * (width - len(self.header.cells))
        return [
            " ".join(str(cell).split()) if is_filled(cell) else f"{UNNAMED}{place}"
            for place, cell in enumerate(cells[:width], start=1)
        ]

    def data_rows(self) -> Iterator[Row]:
        head = self.head
        if len(head) > 3 and _is_units(head[0].cells, [row.cells for row in head[1:]]):
            self.notes.append(f"Line {head[0].line} holds units and was left out.")
            head = head[1:]
        last, n_headers = None, 0
        for row in chain(head, self._rest):
            if row.cells == self.header.cells and len(row.cells) > 1:
                n_headers += 1
                continue
            if last:
                yield last
            last = row
        if n_headers:
            self.notes.append(f"Repeats of the header were left out: {n_headers:,}.")
        if last and _is_total(last.cells, self.header.cells, [row.cells for row in head if row is not last]):
            self.notes.append(f"Line {last.line} holds totals and was left out.")
        elif last:
            yield last


def _find_header(head: list[Row], expected: set[str]) -> tuple[int, int]:
    """The first row that has the most expected names and spans the table, and how many of the names it has."""
    keys = [[name_key(cell[:200]) for cell in _filled(row.cells)] for row in head]
    # A name stands in one row. A word that is in several is a value, such as a class typed as --label.
    occurrences = Counter(key for row in keys for key in expected.intersection(row))
    names = {key for key, count in occurrences.items() if count == 1}
    widths = sorted(map(len, keys))
    usual = widths[len(widths) * 3 // 4]
    scores = [(len(row) >= usual / 2 and len(names.intersection(row)), len(row) >= 0.75 * usual) for row in keys]
    # A row as wide as the table that names an expected column is the header, even if a cell below repeats the name.
    top = next((place for place, row in enumerate(keys) if scores[place][1]), 0)
    if not expected.intersection(keys[top]):
        top = scores.index(max(scores))
    return top, len(expected.intersection(keys[top]))


def _has_digit(text: str) -> bool:
    return bool(re.search(r"\d", text))


def _is_units(cells: list[Any], below: list[list[Any]]) -> bool:
    """Whether a row has only short words such as `kg`, each above a column of numbers."""
    units = {place: str(cell).strip() for place, cell in enumerate(cells) if is_filled(cell)}
    if all(re.match(PLACEHOLDER, unit) for unit in units.values()):
        return False
    for place, unit in units.items():
        column = _filled(row[place] for row in below if place < len(row))
        numbers = [text for text in column if re.match(r"\W*\d", text)]
        if len(unit) > 12 or re.match(r"\W*\d", unit) or len(numbers) <= 0.9 * len(column):
            return False
    return True


def _is_total(cells: list[Any], header: list[Any], above: list[list[Any]]) -> bool:
    """Whether a row starts with a word such as `Total` that no other row has, and goes on with sums and gaps."""
    first, *others = _filled(cells) or [""]
    return (
        bool(_TOTAL.fullmatch(first))
        and 0 < len(others) < len(_filled(header)) - 1
        and all(map(_has_digit, others))
        and not any(first in _filled(row) for row in above)
    )
