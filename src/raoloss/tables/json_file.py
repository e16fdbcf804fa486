"""JSON: one object a line, or an array of objects. Either is read a record at a time."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, batches
from raoloss.tables.json_text import rewritten, span_of_field
from raoloss.tables.nested import Shape, with_value
from raoloss.tables.text import BLOCK, TextFile
from raoloss.tables.views import Edits

_DECODER = json.JSONDecoder()
_BETWEEN_RECORDS = re.compile(r"[\s,[\]\ufeff]*")
_ESCAPED_SURROGATE = re.compile(r"(?i)\\ud[89a-f]")
_NAMES_OF_TABLES = ("data", "rows", "records", "items", "examples", "samples", "instances", "documents", "tasks")
_LONG_LIST = 32


class _Piece(NamedTuple):
    """The pieces of a file, joined, are its text. The last one has no record."""

    before: str
    text: str
    record: dict[str, Any] | None


class JsonFile(TextFile):
    """A JSON or JSON Lines file, with a column for each field at any depth."""

    suffixes = SUFFIXES["json"]
    damage = (RecursionError,)

    def _check_size(self) -> None:
        if self.path.stat().st_size > limits.ROWS:
            n_rows, last = 0, "\n"
            for block in self._text_blocks():  # counting lines is far quicker than parsing them
                n_rows, last = n_rows + (last + block).count("\n{"), block[-1]
            limits.check_size(n_rows, len(list(Shape(islice(self._objects(), 1)).paths())))

    def _pieces(self) -> Iterator[_Piece]:
        pieces = _pieces_of(self._text_blocks())
        head = list(islice(pieces, 2))
        (before, text, record), last = head[0], head[-1]
        key = record and last.record is None and "[" not in before and _field_that_holds_the_table(record)
        if not key:
            return chain(head, pieces)
        start, end = span_of_field(text, key)
        first, *others = _pieces_of(iter([text[start:end]]))
        others[-1] = _Piece(others[-1].before + text[end:] + last.before, "", None)
        return iter([first._replace(before=before + text[:start] + first.before), *others])

    def _objects(self) -> Iterator[dict[str, Any]]:
        return (piece.record for piece in self._pieces() if piece.record is not None)

    @cached_property
    def _shape(self) -> Shape:
        """A key may be absent from any number of records, so the columns take a pass of their own."""
        return Shape(self._objects())

    def _frames(self) -> Iterator[pd.DataFrame]:
        paths = list(self._shape.paths())
        if not paths:
            raise InputError("The file is empty.")
        for batch in batches(map(_with_arrays, self._objects()), paths):
            yield self._shape.frame(batch)

    def _write(self, edits: Edits, out: Path) -> None:
        by_path = {self._shape.path_of(column): cells for column, cells in edits.items()}
        with self._writing(out) as copy:
            for row, (before, text, old) in enumerate(self._pieces()):
                new = old
                for path, cells in by_path.items():
                    new = with_value(new, path, cells[row]) if row in cells else new
                copy.write(before + rewritten(text, old, new, ascii_only=text.isascii()))


def _pieces_of(blocks: Iterator[str]) -> Iterator[_Piece]:
    """A block may end anywhere, since a whole array may be on one line."""
    text, end, n_lines, n_open, is_read = "", 0, 0, 0, False
    while True:
        start = next(_BETWEEN_RECORDS.finditer(text, end)).end()
        try:
            record, stop = _DECODER.raw_decode(text, start)
        except ValueError as error:
            if not is_read and len(text) - end <= limits.LINE_LENGTH:
                # Doubling what is left keeps the attempts at one long record few.
                more = "".join(islice(blocks, 1 + (len(text) - end) // BLOCK))
                text, end, n_lines, is_read = text[end:] + more, 0, n_lines + text.count("\n", 0, end), not more
                continue
            if start < len(text) or not is_read:
                raise _no_record(text, start, n_lines, getattr(error, "msg", str(error))) from None
            record, stop = None, start
        before, spelled = text[end:start], text[start:stop]
        n_open += before.count("[") - before.count("]")
        if not spelled:
            if n_open:
                raise InputError("The JSON array is not closed. The file may be cut short.")
            yield _Piece(before, "", None)
            return
        if not isinstance(record, dict):
            raise _no_record(text, start, n_lines, "it has no keys")
        yield _Piece(
            before, spelled, _without_half_characters(record) if _ESCAPED_SURROGATE.search(spelled) else record
        )
        end = stop


def _no_record(text: str, start: int, n_lines: int, problem: str) -> InputError:
    line, content = n_lines + text.count("\n", 0, start) + 1, text[start : start + 50].partition("\n")[0].strip()
    return InputError(
        f"Line {line} is not a JSON object: {listing([content])} ({problem}). A table in JSON is one object a line, or "
        f"an array of objects, with at most {limits.LINE_LENGTH:,} characters in one record."
    )


def _field_that_holds_the_table(record: dict[str, Any]) -> str | None:
    """For a file of just one object, such as `{"version": 2, "data": [...]}`."""
    indexed = [value for value in record.values() if isinstance(value, dict) and {"0", "1"} <= value.keys()]
    if len(indexed) == len(record) or {"columns", "data"} <= record.keys():
        raise InputError('This JSON holds columns, and not an object for each row. In pandas, use orient="records".')
    lists = [key for key, value in record.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return next((key for key in lists if key in _NAMES_OF_TABLES or len(record) == 1), None)


def _without_half_characters(record: dict[str, Any]) -> dict[str, Any]:
    """Programs that cut a text to length may leave half an emoji, which no encoding can hold."""
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(record, ensure_ascii=False)))


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """As a list, an embedding would take four times the memory."""
    if list in map(type, record.values()):
        for key, value in record.items():
            if type(value) is list and len(value) >= _LONG_LIST and set(map(type, value)) == {float}:
                record[key] = np.array(value)
    return record
