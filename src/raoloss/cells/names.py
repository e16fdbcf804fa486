"""The names of columns and sheets: finding one however it was typed, and quoting some in a message."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

from raoloss.errors import InputError


def name_key(name: object) -> str:
    """A column's name without what differs between exports: `Unit Price` and `unit_price` give one key."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", str(name))).casefold()


def find_name(names: Iterable[object], wanted: object, what: str = "column") -> str:
    """The one of `names` that `wanted` means, or an error with a suggestion."""
    spelled = [str(name) for name in names]
    if str(wanted) in spelled:
        return str(wanted)
    alike = [name for name in spelled if name_key(name) == name_key(wanted)]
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
