"""Numbers and users' text, as the report writes them."""

import math
import re
from collections.abc import Collection
from itertools import islice

# Control characters, and those that XML or UTF-8 cannot hold.
_UNWRITABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def clip(value: object, most: int) -> str:
    """`value` as one line of at most `most` characters. The middle goes, since names often differ only at the end.

    >>> clip("Home > Garden > Tools > Spades", 20)
    'Home > Gar… > Spades'
    """
    text = " ".join(_UNWRITABLE.sub(" ", str(value)).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"


def listed(values: Collection[object], most: int = 50) -> str:
    """
    >>> listed([1, 2], 2), listed([1, 2, 3], 2)
    ('1, 2', '1, 2, …')
    """
    return ", ".join(map(str, islice(values, most))) + ", …" * (len(values) > most)


def percent(share: float, decimals: int = 0) -> str:
    """An estimated share, which never rounds to impossible or certain.

    >>> percent(0.304), percent(0.9999), percent(0.0002, 1)
    ('30%', '>99%', '<0.1%')
    """
    step = 0.01 / 10**decimals
    if share < step:
        return f"<{step:.{decimals}%}"
    return f">{1 - step:.{decimals}%}" if share > 1 - step else f"{share:.{decimals}%}"


def percent_range(ends: tuple[float, float]) -> str:
    """Rounded outwards, so that a range never shrinks to a point.

    >>> percent_range((0.1996, 0.2004))
    '19.9–20.1%'
    """
    low, high = (round(1000 * end, 6) for end in ends)
    return f"{math.floor(low) / 10:.1f}–{math.ceil(high) / 10:.1f}%"


def roughly(count: float) -> str:
    """An expected count, to three figures.

    >>> roughly(301_449.2), roughly(2.6)
    ('301,000', '3')
    """
    return f"{float(f'{count:.3g}'):,.0f}"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
