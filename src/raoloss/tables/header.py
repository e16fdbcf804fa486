"""Tell the row that names the columns from titles above it, and from data."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from raoloss.cells.names import name_key
from raoloss.cells.text import PLACEHOLDER

_SENTENCE_WORDS = 6


def is_filled(cell: Any) -> bool:
    """Whether a cell holds more than spaces."""
    return cell is not None and not (isinstance(cell, str) and (not cell or cell.isspace()))


def filled(cells: Iterable[Any]) -> list[str]:
    """The text of each cell that is not empty."""
    return [str(cell).strip() for cell in cells if is_filled(cell)]


def starts_like_a_number(text: str) -> bool:
    """Whether a text starts with a digit after any signs, as numbers, dates and amounts do."""
    return bool(re.match(r"\W*\d", text))


def find_header(rows: list[list[Any]], expected: set[str]) -> int:
    """The place of the first row that has the most `expected` names and spans the table."""
    keys = [[name_key(cell[:200]) for cell in filled(row)] for row in rows]
    # A name stands in one row. A word that is in several is a value, such as a class typed as --label.
    occurrences = Counter(key for row in keys for key in expected.intersection(row))
    names = {key for key, count in occurrences.items() if count == 1}
    widths = sorted(map(len, keys))
    usual = widths[len(widths) * 3 // 4]
    scores = [(len(row) >= usual / 2 and len(names.intersection(row)), len(row) >= 0.75 * usual) for row in keys]
    # A row as wide as the table that names an expected column is the header, even if a cell below repeats the name.
    top = next((place for place, row in enumerate(keys) if scores[place][1]), 0)
    return top if expected.intersection(keys[top]) else scores.index(max(scores))


def looks_like_data(header: list[Any], below: list[list[Any]], expected: set[str]) -> bool:
    """Whether some cell of `header` is like those below it, and none is plainly a name."""
    others = [row for row in below if row != header]
    verdicts = set()
    for place, cell in enumerate(header):
        column = filled(row[place] for row in others if place < len(row))
        for text in filled([cell]):
            verdicts.add(_is_value(text, [value for value in column if not re.match(PLACEHOLDER, value)], expected))
    return True in verdicts and False not in verdicts


def _is_value(text: str, column: list[str], expected: set[str]) -> bool | None:
    """True for a value of the `column`, False for its name, and None if it could be either."""
    repeats, is_number = column.count(text), starts_like_a_number(text)
    if name_key(text) in expected and not is_number and repeats <= max(1, len(column) / 20):
        return None if repeats else False  # a column may hold its own name, but seldom
    if not column or re.match(PLACEHOLDER, text):
        return None
    if repeats:
        return True
    if sum(map(starts_like_a_number, column)) > 0.9 * len(column):
        return is_number
    is_sentence = min(len(text.split()), max(len(value.split()) for value in column)) >= _SENTENCE_WORDS
    return True if is_sentence else None
