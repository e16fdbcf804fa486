"""When two written labels are the same. Categories follow the same rules, so a change here needs a model migration."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

# After a comma, three digits may be thousands.
_NUMBER = re.compile(r"(?=.*\d)(?:\+|(?P<minus>-))?(?P<whole>\d*)(?:(?:\.|,(?!\d{3}$))(?P<fraction>\d+))?")
_LIKELY_MARK = re.compile(r"(?i)-1(\.0+)?|-9{2,}|[-–?]+|n/a|nan|null|un(labell?ed|assigned)|tbd|todo|skip(ped)?")


def likely_mark(classes: Collection[Any]) -> Any:
    """The class that may stand for no label, as −1 often does, or None. Of two classes, −1 is a class as a rule."""
    return next((name for name in classes if len(classes) > 2 and _LIKELY_MARK.fullmatch(str(name))), None)


def spelling_key(label: object) -> str:
    """A label without what differs between typists and programs: case, spacing, a full stop, a whole number's `.0`.

    >>> [spelling_key(label) for label in ("Big  Cat.", 1.0, "1,0", "01", "1.10")]
    ['big cat', '1', '1', '01', '1.10']
    """
    plain = " ".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
    plain = plain.rstrip(".") or plain
    number = _NUMBER.fullmatch(plain)
    if number and not (number["fraction"] or "").strip("0"):
        return (number["minus"] or "") + (number["whole"] or "0")
    return plain


def has_two_spellings(labels: Collection[str]) -> bool:
    """Whether some of these differ in spelling alone, as only labels that were kept exact can."""
    return len(set(map(spelling_key, set(labels)))) < len(set(labels))


def retyped_key(label: object) -> str:
    """What is left of a label once a program has taken it for a number, which drops the zeros at both ends.

    >>> [retyped_key(label) for label in ("007", "1.10", "1,1", ".5", "Cat")]
    ['7', '1.1', '1.1', '0.5', 'cat']
    """
    key = spelling_key(label)
    if (number := _NUMBER.fullmatch(key)) is None:
        return key
    whole, fraction = number["whole"].lstrip("0") or "0", (number["fraction"] or "").rstrip("0")
    return f"{number['minus'] or ''}{whole}.{fraction}".removesuffix(".")
