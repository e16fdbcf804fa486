"""Change values in JSON text, and keep every other character of it."""

import json
import re
from collections.abc import Iterator
from typing import Any

DECODER = json.JSONDecoder()
_PUNCTUATION = re.compile(r"[\s,:]*")


def rewritten(text: str, old: Any, new: Any, ascii_only: bool) -> str:
    """`text` spells `old`. The result spells `new`, and differs only where their values do.

    >>> rewritten('{"a":[1.50, "x"] }', {"a": [1.5, "x"]}, {"a": [1.5, "y"], "b": None}, ascii_only=True)
    '{"a":[1.50, "y"], "b": null }'
    """
    if old is new or repr(old) == repr(new):  # unlike ==, repr tells 1 from True, and takes NaN to equal NaN
        return text
    places: dict[Any, tuple[int, int]]
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() <= new.keys():
        places = dict(zip(old, fields(text).values(), strict=True))
        if added := {key: value for key, value in new.items() if key not in old}:
            end, more = len(text[:-1].rstrip()), json.dumps(added, ensure_ascii=ascii_only)[1:-1]
            text = f"{text[:end]}{', ' if old else ''}{more}{text[end:]}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        places = dict(enumerate(_spans(text, 0)))
    else:
        return json.dumps(new, ensure_ascii=ascii_only)
    for key, (start, end) in sorted(places.items(), key=lambda item: item[1], reverse=True):
        text = text[:start] + rewritten(text[start:end], old[key], new[key], ascii_only) + text[end:]
    return text


def fields(text: str, start: int = 0) -> dict[str, tuple[int, int]]:
    """Where each value of the object at `start` begins and ends. Of a repeated key, the last one holds."""
    spans = list(_spans(text, start))
    return {json.loads(text[slice(*key)]): value for key, value in zip(spans[::2], spans[1::2], strict=True)}


def _spans(text: str, start: int) -> Iterator[tuple[int, int]]:
    """Those of an array's items, or of an object's keys and values in turn."""
    end = start + 1
    while text[start := next(_PUNCTUATION.finditer(text, end)).end()] not in "]}":
        _, end = DECODER.raw_decode(text, start)
        yield start, end
