"""Find the table in a grid of cells: its header, and the rows that are data rather than decoration."""

import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from raoloss.cells.names import listing, name_key
from raoloss.cells.text import PLACEHOLDER
from raoloss.errors import InputError
from raoloss.tables.file import UNNAMED

HEAD_ROWS = 100
_MOST_FOOTER_ROWS = 10
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|合计|合計):?")
_REMARK = re.compile(r"(?i)\(\d+ rows\)|(source|note)s?:|```|(generated|exported) (on|at|by)")


class Row(NamedTuple):
    """A row of the grid, with the line on which it starts, counted from 1."""

    line: int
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
        self._has_header, self._expected = has_header, set(map(name_key, expect))
        if has_header is False:
            usual = max(head, key=lambda row: sum(len(row.cells) == len(other.cells) for other in head))
            self._top, self.head = 0, head
            self.header = Row(usual.line, [str(place + 1) for place in range(len(usual.cells))])
        else:
            self._top = _find_header(head, self._expected)
            self.header, self.head = head[self._top], head[self._top + 1 :]
        self.n_expected = len(self._expected.intersection(map(name_key, _filled(self.header).values())))

    def names(self, width: int) -> list[str]:
        """The names of the first `width` columns. One without a name is numbered."""
        names, prefix = _filled(self.header), "" if self._has_header is False else UNNAMED
        return [" ".join(names.get(place, f"{prefix}{place + 1}").split()) for place in range(width)]

    def data_rows(self, note: Callable[[str], None]) -> Iterator[Row]:
        """`note` is told of every row that is left out."""
        rows = chain(self.head, self._rest) if self._has_header is False else self._below_header(note)
        last = deque(islice(rows, _MOST_FOOTER_ROWS))
        for row in rows:
            last.append(row)
            yield last.popleft()
        while last and self._is_footer(last[-1]):
            note(f"Line {last.pop().line} holds totals or a remark, and was left out.")
        yield from last

    def _below_header(self, note: Callable[[str], None]) -> Iterator[Row]:
        head, header = self.head, self.header
        if self._has_header is None:
            self._check_header(note)
        if self._top:
            note(f"The header is on line {header.line}; what is above it was left out.")
        if len(head) > 3 and self._has_only_words_among_numbers(head[0]):
            note(f"Line {head[0].line} holds units and was left out.")
            head = head[1:]
        for row in chain(head, self._rest):
            if row.cells == header.cells and len(row.cells) > 1:
                note("Repeats of the header were left out.")
            else:
                yield row

    def _column(self, place: int, but: Row) -> list[str]:
        """The values of a column in the first rows, without those of one row."""
        rows = (row.cells for row in self.head if row.line != but.line and row.cells != self.header.cells)
        texts = (str(cells[place]).strip() for cells in rows if place < len(cells) and cells[place] is not None)
        return [text for text in texts if text and not re.match(PLACEHOLDER, text)]

    def _has_only_words_among_numbers(self, row: Row) -> bool:
        cells = {place: text for place, text in _filled(row).items() if not re.match(PLACEHOLDER, text)}
        is_stray = (not _are_numbers([text]) and _are_numbers(self._column(at, row)) for at, text in cells.items())
        return bool(cells) and all(is_stray)

    def _is_footer(self, row: Row) -> bool:
        """Whether one of the last rows has gaps, and starts with words that are no value of their column."""
        cells, width = _filled(row), len(_filled(self.header))
        if not 0 < len(cells) < width:
            return False
        (place, first), *others = cells.items()
        is_total = _TOTAL.fullmatch(first) and all(re.search(r"\d", text) for _, text in others)
        is_remark = _REMARK.match(first) and (not others or len(row.cells) < width)
        return bool(is_total or is_remark or self._has_only_words_among_numbers(row)) and (
            first not in self._column(place, row)
        )

    def _check_header(self, note: Callable[[str], None]) -> None:
        """It looks like data if some name is like the cells below it, and none is plainly a name."""
        line, names = self.header.line, _filled(self.header)
        verdicts = {self._is_value(text, self._column(place, self.header)) for place, text in names.items()}
        if True not in verdicts or False in verdicts:
            return
        counting = [str(number) for number in range(len(names) + 1)]
        if [*names.values()] not in (counting[:-1], counting[1:]) and not self.n_expected == len(self._expected) > 1:
            raise InputError(
                f"Line {line} looks like data, not like names of columns: {listing(names.values(), most=4)}. Pass "
                f"--no-header, which names the columns 1 to {len(self.header.cells)}, or --header if these are names."
            )
        note(f"Line {line} was read as the header, though its names are numbers. If it is data, pass --no-header.")

    def _is_value(self, text: str, column: list[str]) -> bool | None:
        """True for a value of the `column`, False for its name, and None if it could be either."""
        if name_key(text) in self._expected and not _are_numbers([text]) and column.count(text) <= 1:
            return False
        if re.match(PLACEHOLDER, text):
            return None
        return True if text in column else _are_numbers([text]) if _are_numbers(column) else None


def _filled(row: Row) -> dict[int, str]:
    """The text of each cell that holds more than spaces, by its place."""
    return {place: text for place, cell in enumerate(row.cells) if cell is not None and (text := str(cell).strip())}


def _are_numbers(texts: list[str]) -> bool:
    """Whether nearly all texts start with a digit after any signs, as numbers, dates and amounts do."""
    return sum(bool(re.match(r"\W*\d", text)) for text in texts) > 0.9 * len(texts)


def _find_header(rows: list[Row], expected: set[str]) -> int:
    """The place of the first row that has the most `expected` names and spans the table."""
    keys = [[name_key(text[:200]) for text in _filled(row).values()] for row in rows]
    # A name stands in one row. A word that is in several is a value, such as a class typed as --label.
    occurrences = Counter(key for row in keys for key in expected.intersection(row))
    names = {key for key, count in occurrences.items() if count == 1}
    usual = sorted(map(len, keys))[len(keys) * 3 // 4]
    scores = [(len(row) >= usual / 2 and len(names.intersection(row)), len(row) >= 0.75 * usual) for row in keys]
    # A row as wide as the table that names an expected column is the header, even if a cell below repeats the name.
    top = next((place for place, (_, is_wide) in enumerate(scores) if is_wide), 0)
    return top if expected.intersection(keys[top]) else scores.index(max(scores))
