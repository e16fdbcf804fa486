"""The one spelling that a number or a set of tags has in the log, the sheet and the page."""

import json
from collections.abc import Iterable

NO_TAGS, SEPARATOR = "(none)", " | "


def number_text(number: float) -> str:
    """
    >>> [number_text(number) for number in (72.5, 3.0, -0.0, 1e-7)]
    ['72.5', '3', '0', '1e-07']
    """
    return repr(float(number) + 0.0).removesuffix(".0")


def tags_text(tags: Iterable[object]) -> str:
    """
    >>> tags_text(["joy", "anger"]), tags_text([]), tags_text(["a|b"])
    ('anger | joy', '(none)', '["a|b"]')
    """
    names = sorted(set(map(str, tags)))
    if any("|" in name or name in (NO_TAGS, "?") or name.startswith("[") for name in names):
        return json.dumps(names, ensure_ascii=False)
    return SEPARATOR.join(names) or NO_TAGS


def tags_of(text: str) -> tuple[str, ...]:
    """The reverse of `tags_text`."""
    if text.startswith("["):
        return tuple(json.loads(text))
    return () if text == NO_TAGS else tuple(text.split(SEPARATOR))
