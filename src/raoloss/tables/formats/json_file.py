"""JSON: one object a line, which is read a few lines at a time, or an array of objects."""

import json
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import SUFFIXES, batches
from raoloss.tables.formats.json_text import DECODER, fields, rewritten
from raoloss.tables.formats.text import TextFile
from raoloss.tables.nested import JsonObject, Shape, with_value
from raoloss.tables.views import Edits

_RECORD_START = re.compile(r"[^\s,[\]\ufeff]|\Z")
_TWO_LINES = re.compile(r"[\s\ufeff]*\{.*\}\s*\n\s*\{")
_ESCAPED_SURROGATE = re.compile(r"(?i)\\ud[89a-f]")
_NAMES_OF_TABLES = ("data", "rows", "records", "items", "examples", "samples", "instances", "documents", "tasks")
_FORMS = 'A table in JSON is one object a line, or an array of objects. In pandas, use orient="records".'
_LONG_LIST = 32


class JsonFile(TextFile):
    """A JSON or JSON Lines file, with a column for each field at any depth."""

    suffixes = SUFFIXES["json"]
    damage = (RecursionError,)

    def _check_size(self) -> None:
        if self.path.stat().st_size > limits.ROWS:  # counting lines is far quicker than parsing them
            n_rows = sum(f"\n{block}".count("\n{") for block in self._text_blocks())
            limits.check_size(n_rows, len(list(Shape(islice(self._objects(), 1)).paths())))

    def _pieces(self) -> Iterator[tuple[str, JsonObject | None]]:
        """Each record with its text, and None with what stands between. Joined, the texts are the file."""
        has_lines, n_lines = _TWO_LINES.match("".join(islice(self._text_blocks(), 2))), 0
        for text in self._text_blocks() if has_lines else ["".join(self._text_blocks())]:
            yield from _pieces_of(text, (0, len(text)) if has_lines else _span_of_table(text), n_lines)
            n_lines += text.count("\n")

    def _objects(self) -> Iterator[JsonObject]:
        return (record for _, record in self._pieces() if record is not None)

    @cached_property
    def _shape(self) -> Shape:
        """A key may be absent from any number of records, so the columns take a pass of their own."""
        return Shape(self._objects())

    def _frames(self) -> Iterator[pd.DataFrame]:
        if not (paths := list(self._shape.paths())):
            raise InputError("The file is empty.")
        return map(self._shape.frame, batches(map(_with_arrays, self._objects()), paths))

    def _write(self, edits: Edits, out: Path) -> None:
        by_path, row = {self._shape.path_of(column): cells for column, cells in edits.items()}, 0
        with self._writing(out) as copy:
            for text, old in self._pieces():
                new = old
                for path, cells in by_path.items():
                    new = with_value(new, path, cells[row]) if old is not None and row in cells else new
                copy.write(rewritten(text, old, new, ascii_only=text.isascii()))
                row += old is not None


def _pieces_of(text: str, span: tuple[int, int], n_lines_before: int) -> Iterator[tuple[str, JsonObject | None]]:
    (start, stop), end = span, 0
    while (start := next(_RECORD_START.finditer(text, start)).start()) < stop:
        yield text[end:start], None
        record, end = _record_at(text, start, n_lines_before)
        if _ESCAPED_SURROGATE.search(text, start, end):  # a text cut to length may end in half an emoji
            record = json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(record, ensure_ascii=False)))
        yield text[start:end], record
        start = end
    yield text[end:], None


def _record_at(text: str, start: int, n_lines_before: int) -> tuple[JsonObject, int]:
    try:
        if text.startswith("{", start):
            return DECODER.raw_decode(text, start)
        problem = f"it starts with {text[start : start + 12]!r}"
    except json.JSONDecodeError as error:
        problem = error.msg
    line = n_lines_before + text.count("\n", 0, start) + 1
    raise InputError(f"Line {line} is not a JSON object ({problem}). {_FORMS}")


def _span_of_table(text: str) -> tuple[int, int]:
    """It is all of the text, unless that is one object such as `{"version": 2, "data": [...]}`."""
    start = next(_RECORD_START.finditer(text)).start()
    if "[" in text[:start] and not text.rstrip().endswith("]"):
        raise InputError("The JSON array is not closed. The file may be cut short.")
    if "[" in text[:start] or not text.startswith("{", start):
        return 0, len(text)
    record, end = _record_at(text, start, 0)
    if all(isinstance(value, dict) and "0" in value for value in record.values()):
        raise InputError(_FORMS)
    spans = {} if text[end:].strip() else fields(text, start)
    tables = (span for key, span in spans.items() if key in _NAMES_OF_TABLES and isinstance(record[key], list))
    return next(tables, (0, len(text)))


def _with_arrays(record: JsonObject) -> JsonObject:
    """As a list, an embedding would take four times the memory."""
    for key, value in record.items() if list in map(type, record.values()) else ():
        if type(value) is list and len(value) >= _LONG_LIST and set(map(type, value)) == {float}:
            record[key] = np.array(value)
    return record
