"""The checksum that ties a row of a review sheet to its row of the data."""

import re
import zlib
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.names import name_key
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables.first_reading import possible_first_readings

FORMAT_VERSION = 2
_ROWS_A_BATCH = 10_000
_FINGERPRINT = re.compile(r"v(?P<version>\d+)-(?P<checksum>[0-9a-f]{8}\b)?(?:-(?P<left_out>[0-9a-f]+)$)?")


def checksums(frame: pd.DataFrame) -> np.ndarray:
    """The CRC-32 of each row's cells, whatever the order of the columns."""
    names = sorted(frame.columns, key=name_key)
    found: list[int] = []
    for start in range(0, len(frame), _ROWS_A_BATCH):
        batch = frame.iloc[start : start + _ROWS_A_BATCH]
        cells = [as_text(batch[name]).cast(pa.large_binary()).fill_null(b"") for name in names]
        rows = pc.binary_join_element_wise(*cells, pa.scalar(b"\x1f", pa.large_binary()))
        found += map(zlib.crc32, rows.to_pylist())
    return np.array(found, dtype=np.int64)


def fingerprints(others: pd.DataFrame, label: str, ignored: Collection[str]) -> np.ndarray:
    """One for each row, in a spelling that no spreadsheet alters.

    They do not cover the `ignored` columns: beside the row's other cells, a checksum would give a short one away.
    A bit for each column says which those are.
    """
    bits = sum(1 << place for place, name in enumerate(_in_order([*others, label])) if name in ignored)
    ending = f"-{bits:x}" if bits else ""
    covered = others.drop(columns=list(ignored))
    return np.array([f"v{FORMAT_VERSION}-{checksum:08x}{ending}" for checksum in checksums(covered)], dtype=object)


class StoredFingerprints:
    """The fingerprints of a sheet's rows, in any format. An empty one fits any row."""

    def __init__(self, texts: list[str]) -> None:
        self._filled = np.array([bool(text) for text in texts], dtype=bool)
        parts = [_FINGERPRINT.match(text) for text in texts]
        self._checksums = np.array([int(part["checksum"], 16) if part and part["checksum"] else -1 for part in parts])
        self._versions = {int(part["version"]) for part in parts if part}
        self._left_out = {part["left_out"] or "0" for part in parts if part}
        if (newest := max(self._versions, default=0)) > FORMAT_VERSION:
            raise InputError(f"A newer raoloss wrote this sheet (format {newest}). Upgrade.")

    def ignored(self, columns: Iterable[str]) -> list[str]:
        """Those of all the data's `columns` that were kept out of the sheet."""
        return _marked(columns, max(self._left_out, default="0"))

    def misfits(self, others: pd.DataFrame, rows: np.ndarray, label: str) -> np.ndarray:
        """Mark the fingerprints that differ from those of their `rows` of the data."""
        differs = self._filled.copy()
        for reading in chain([others], possible_first_readings(others) if 1 in self._versions else []):
            for bits in self._left_out:
                covered = reading.drop(columns=_marked([*others, label], bits), errors="ignore")
                if covered.shape[1]:
                    differs &= checksums(covered)[rows] != self._checksums
            if not differs.any():
                break
        return differs


def _in_order(columns: Iterable[str]) -> list[str]:
    return sorted(columns, key=lambda name: (name_key(name), name))


def _marked(columns: Iterable[str], bits: str) -> list[str]:
    return [name for place, name in enumerate(_in_order(columns)) if int(bits, 16) >> place & 1]
