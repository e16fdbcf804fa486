"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from raoloss.cells.names import listing
from raoloss.errors import InputError
from raoloss.tables import limits
from raoloss.tables.file import batches
from raoloss.tables.text import TextFile

_DECODER = json.JSONDecoder()
_BEFORE_KEY = re.compile(r'\ufeff?\s*[{,]\s*(?=")')
_BEFORE_VALUE = re.compile(r"\s*:\s*")
_ESCAPED_SURROGATE = re.compile(r"(?i)\\ud[89a-f]")


class JsonLinesFile(TextFile):
    suffixes = (".jsonl", ".ndjson", ".json")
    damage = (RecursionError,)

    def _check_size(self) -> None:
        limits.check(sum(1 for _ in islice(filter(str.strip, self._lines()), limits.ROWS + 1)), limits.ROWS, "rows")

    def _records(self) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, line in enumerate(self._lines(), start=1):
            if content := line.removeprefix("\ufeff").strip():
                try:
                    record, problem = json.loads(content), ""
                except ValueError as error:
                    record, problem = None, f" ({str(error).replace('line 1 column', 'column')})"
                if not isinstance(record, dict):
                    raise InputError(
                        f"Line {number} is not a JSON object: {listing([content])}{problem}. "
                        "JSON Lines has one whole object a line."
                    )
                yield number, _without_half_characters(record) if _ESCAPED_SURROGATE.search(content) else record

    def _frames(self) -> Iterator[pd.DataFrame]:
        # A key may be absent from any number of records, so the columns take a pass of their own.
        names = list({key: None for _, record in self._records() for key in record})
        if not names:
            raise InputError("The file is empty.")
        for batch in batches(self._records(), names):
            yield pd.DataFrame(
                [[record.get(name) for name in names] for _, record in batch], columns=names, dtype=object
            )

    def copy_with(self, column: str, changes: Mapping[int, Any], out: Path) -> None:
        by_line = {number: changes[row] for row, (number, _) in enumerate(self._records()) if row in changes}
        with self._writing(out) as text:
            for number, line in enumerate(self._lines(), start=1):
                text.write(_with_value(line, column, by_line[number]) if number in by_line else line)


def _without_half_characters(record: dict[str, Any]) -> dict[str, Any]:
    """Programs that cut a text to length may leave half an emoji, which no encoding can hold."""
    return json.loads(re.sub("[\ud800-\udfff]", "\ufffd", json.dumps(record, ensure_ascii=False)))


def _with_value(line: str, key: str, value: Any) -> str:
    """Set one key of an object, and keep every other character of the line."""
    spelled, end, spans = json.dumps(value, ensure_ascii=line.isascii()), 0, {}
    while (before_key := _BEFORE_KEY.match(line, end)) is not None:
        name, end = _DECODER.raw_decode(line, before_key.end())
        start = next(_BEFORE_VALUE.finditer(line, end)).end()
        _, end = _DECODER.raw_decode(line, start)
        spans[name] = start, end  # of a repeated key, the last one holds
    if key in spans:
        return line[: spans[key][0]] + spelled + line[spans[key][1] :]
    close = line.rindex("}")
    return f"{line[:close]}{', ' if end else ''}{json.dumps(key)}: {spelled}{line[close:]}"
