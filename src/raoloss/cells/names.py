"""The names of columns and sheets: finding one however it was typed, and quoting some in a message."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from raoloss.errors import InputError

# Label Studio and Mechanical Turk put these before the names of the columns that they were given.
_TOOL_PREFIX = re.compile(r"^(data|input)\.")


def name_key(name: object) -> str:
    """A column's name without what differs between exports: `Unit Price` and `unit_price` give one key."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def match_name(names: Iterable[object], wanted: object) -> str | None:
    """The one of `names` that `wanted` means, if there is exactly one."""
    alike = [] if wanted is None else _alike([str(name) for name in names], wanted)
    return alike[0] if len(alike) == 1 else None


def _alike(names: list[str], wanted: object) -> list[str]:
    if str(wanted) in names:
        return [str(wanted)]
    return [name for name in names if name_key(name) == name_key(wanted)]


def find_name(names: Iterable[object], wanted: object, what: str = "column") -> str:
    """The one of `names` that `wanted` means, or an error with a suggestion.

    >>> find_name(["Unit Price"], "unit_price"), find_name(["text"], "Input.text"), find_name(["data.text"], "text")
    ('Unit Price', 'text', 'data.text')
    """
    spelled = [str(name) for name in names]
    bare = _TOOL_PREFIX.sub("", name_key(wanted))
    alike = _alike(spelled, wanted) or [name for name in spelled if _TOOL_PREFIX.sub("", name_key(name)) == bare]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{str(wanted)!r} could be the {what} {listing(alike, 'or')}. Type it exactly.")
    by_key = {name_key(name): name for name in spelled}
    close = difflib.get_close_matches(name_key(wanted), by_key, n=1)
    hint = f"Did you mean {by_key[close[0]]!r}?" if close else f"There are: {listing(spelled)}."
    raise InputError(f"There is no {what} {str(wanted)!r}. {hint}")


def listing(values: Iterable[object], last: str = "and", most: int = 8) -> str:
    """Quote the first few of `values` for a message."""
    every = list(values)
    shown = [repr(text if len(text) <= 40 else text[:39] + "…") for text in map(str, every[:most])]
    if len(every) > most:
        shown.append(f"{len(every) - most:,} more")
    return f"{', '.join(shown[:-1])} {last} {shown[-1]}" if len(shown) > 1 else "".join(shown)
