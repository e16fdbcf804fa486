"""Review sheets of format 1, which knew a record by its place and a checksum, and drew their own spot checks."""

import re
import zlib
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.cells.names import name_key
from raoloss.cells.text import as_text
from raoloss.tables.first_reading import possible_first_readings
from raoloss.tables.labels import Labels
from raoloss.tables.matching import GONE
from raoloss.tables.returned_sheet import ReturnedSheet
from raoloss.tables.sheet import FINGERPRINT, SPOT_CHECK

_ROWS_A_BATCH = 10_000


def _stored_checksum(text: str) -> int:
    """What a fingerprint of format 1 holds: one of `_checksums`. Otherwise -1."""
    return int(text[3:], 16) if re.fullmatch("v1-[0-9a-f]{8}", text) else -1


def _checksums(frame: pd.DataFrame) -> np.ndarray:
    """The CRC-32 of each row's cells, whatever the order of the columns."""
    names = sorted(frame.columns, key=name_key)
    found: list[int] = []
    for start in range(0, len(frame), _ROWS_A_BATCH):
        batch = frame.iloc[start : start + _ROWS_A_BATCH]
        cells = [as_text(batch[name]).cast(pa.large_binary()).fill_null(b"") for name in names]
        rows = pc.binary_join_element_wise(*cells, pa.scalar(b"\x1f", pa.large_binary()))
        found += map(zlib.crc32, rows.to_pylist())
    return np.array(found, dtype=np.int64)


def rows_by_checksum(sheet: ReturnedSheet, all_others: pd.DataFrame) -> np.ndarray:
    """Each line's row: its old one if that has its checksum, or else the only one that has."""
    stored, rows = np.array(list(map(_stored_checksum, sheet[FINGERPRINT]))), np.full(len(sheet), GONE)
    places = np.array([min(row or 1, len(all_others)) - 1 for row in sheet.rows])
    for reading in chain([all_others], possible_first_readings(all_others)) if (stored >= 0).any() else ():
        ours = _checksums(reading)
        only = pd.Series(np.arange(len(ours)), ours)[~pd.Index(ours).duplicated(keep=False)]
        found = np.where(ours[places] == stored, places, only.reindex(stored, fill_value=GONE))
        rows = np.where(rows == GONE, found, rows)
        if (rows != GONE).all():
            break
    return rows


def first_spot_checks(sheet: ReturnedSheet, rows: np.ndarray, labels: Labels) -> np.ndarray:
    """The rows of its random sample. While the data is as it was, that includes lines deleted from the sheet."""
    labelled = np.flatnonzero(labels.values.notna())
    seed = zlib.crc32("\n".join(labels.texts).encode(errors="replace"))
    order = np.random.RandomState(seed).permutation(labelled)  # this generator's stream is frozen for good
    drawn, found = order[: min(100, len(labelled) // 10)], rows != GONE
    marked = rows[sheet.spot_checks & found]
    agrees = np.array_equal(np.isin(rows[found], drawn), sheet.spot_checks[found])
    if sheet.is_of_format_1:
        in_place = all(row + 1 == old for row, old in zip(rows, sheet.rows, strict=True) if row != GONE)
        return drawn if in_place and (agrees or SPOT_CHECK not in sheet) else marked
    return drawn if agrees and len(marked) else marked[:0]
