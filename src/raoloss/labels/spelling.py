"""When two written labels are the same. Categories follow the same rules, so a change here needs a model migration."""

import re
import unicodedata

# After a comma, three digits may be thousands.
_NUMBER = re.compile(r"(?=.*\d)(?:\+|(?P<minus>-))?(?P<whole>\d*)(?:(?:\.|,(?!\d{3}$))(?P<fraction>\d+))?")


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
