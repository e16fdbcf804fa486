"""The cell that ties a row of a review sheet to its record, and shows whether the row was typed over."""

import re
import zlib
from dataclasses import dataclass
from functools import lru_cache

from raoloss.errors import InputError
from raoloss.tables.identity.records import DRAWS

FORMAT_VERSION = 2
_HEX = "[0-9a-f]"
_FORMAT_2 = re.compile(rf"v2-({_HEX}{{16}})-({_HEX}+)-([01])([01])" + rf"-({_HEX}*)" * 4 + rf"(?:-({_HEX}+))?")


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """A row as it was written. Labels are there as their `label_code`, which is empty if they are not known."""

    key: str
    draw: int
    flagged: bool
    spot_check: bool
    given: str
    suggested: str
    answer: str
    original: str
    """The label before `apply` changed it, or else empty."""
    content: str | None = None
    """Beside an ID: the digest of all the cells, which a spreadsheet may round or retype."""

    def __str__(self) -> str:
        """In a spelling that no spreadsheet alters."""
        labels = f"{self.given}-{self.suggested}-{self.answer}-{self.original}"
        labels += f"-{self.content}" if self.content else ""
        return f"v2-{self.key}-{self.draw + DRAWS:x}-{self.flagged:d}{self.spot_check:d}-{labels}"

    @classmethod
    def parse(cls, text: str) -> "Fingerprint | None":
        """None for an empty cell, or one of an earlier format."""
        if parts := _FORMAT_2.fullmatch(text):
            key, draw, flagged, spot_check, *labels = parts.groups()
            return cls(key, int(draw, 16) - DRAWS, flagged == "1", spot_check == "1", *labels)
        if (version := re.match(r"v(\d+)-", text)) and int(version[1]) > FORMAT_VERSION:
            raise InputError(f"A newer raoloss wrote this sheet (format {version[1]}). Upgrade.")
        return None


@lru_cache(4096)
def label_code(label: str | None) -> str:
    """A short checksum of a label, in hexadecimal. It is empty for None."""
    return "" if label is None else f"{zlib.crc32(label.encode(errors='replace')):x}"
