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
from raoloss.labels.spelling import retyped_key
from raoloss.stored.first_files import possible_first_readings
from raoloss.tables import Labels
from raoloss.tables.identity.matching import GONE
from raoloss.tables.identity.records import DRAWS, Records
from raoloss.tables.sheets.fingerprint import Fingerprint, label_code
from raoloss.tables.sheets.returned_sheet import ReturnedSheet
from raoloss.tables.sheets.sheet import FINGERPRINT, FLAGGED, GIVEN, ROW, SPOT_CHECK

_ROWS_A_BATCH = 10_000
# As spreadsheet programs save it.
_TRUE = "1 true wahr vrai verdadero verdadeiro vero waar sant sand sann tosi prawda pravda igaz doğru истина"


def is_of_format_1(sheet: ReturnedSheet) -> bool:
    """Such a sheet is of the plain table, even if that is a labelling tool's export."""
    return any(text.startswith("v1-") for text in sheet[FINGERPRINT])


def upgraded_sheet(sheet: ReturnedSheet, records: Records, labels: Labels, all_others: pd.DataFrame) -> ReturnedSheet:
    """With today's fingerprint on each line whose record is found. `all_others` has the ignored columns too."""
    if not is_of_format_1(sheet):
        return sheet
    rows = _rows_by_checksum(sheet, all_others)
    true = set(_TRUE.split())
    flagged, marked = ([cell.casefold() in true for cell in sheet[name]] for name in (FLAGGED, SPOT_CHECK))
    sample = _random_sample(sheet, rows, np.array(marked), labels).tolist()
    # These draws are negative, so that the sample leads the random order.
    draws = dict(zip(sample, np.random.RandomState(0).randint(-DRAWS, 0, len(sample), np.int64).tolist(), strict=True))

    def fingerprint(row: int, is_flagged: bool, given: str) -> str:
        key, content = f"{records.keys[row]:016x}", f"{records.contents[row]:x}"
        # Without a checksum of its given label, a line is checked against the data.
        label = labels.texts[row] if given and retyped_key(given) == retyped_key(labels.texts[row]) else None
        codes = label_code(label), label_code(None if is_flagged else label), "", ""
        return str(Fingerprint(key, draws.get(row, int(records.draws[row])), is_flagged, row in draws, *codes, content))

    deleted = sorted(draws.keys() - set(rows.tolist()))
    frame = sheet.frame.reset_index(drop=True).reindex(range(len(sheet) + len(deleted)))
    frame = frame[[name for name in frame if name_key(name) not in map(name_key, (ROW, FINGERPRINT))]]
    lines = [
        *zip(rows.tolist(), sheet.rows, flagged, sheet[GIVEN], strict=True),
        *((row, 0, False, "") for row in deleted),
    ]
    numbers = [str((old if row == GONE else records.row_numbers[row]) or "") for row, old, *_ in lines]
    marks = ["" if row == GONE else fingerprint(row, is_flagged, given) for row, _, is_flagged, given in lines]
    return ReturnedSheet(sheet.name, frame.assign(**{ROW: numbers, FINGERPRINT: marks}))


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


def _rows_by_checksum(sheet: ReturnedSheet, all_others: pd.DataFrame) -> np.ndarray:
    """Each line's row: its old one if that has its checksum, or else the only one that has."""
    stored = np.array(
        [int(text[3:], 16) if re.fullmatch("v1-[0-9a-f]{8}", text) else -1 for text in sheet[FINGERPRINT]]
    )
    rows, places = np.full(len(sheet), GONE), np.array([min(row or 1, len(all_others)) - 1 for row in sheet.rows])
    without_new_columns = all_others[list(sheet.data_columns(all_others).values()) or list(all_others)]
    for reading in chain([all_others, without_new_columns], possible_first_readings(all_others)):
        ours = _checksums(reading)
        only = pd.Series(np.arange(len(ours)), ours)[~pd.Index(ours).duplicated(keep=False)]
        found = np.where(ours[places] == stored, places, only.reindex(stored, fill_value=GONE))
        rows = np.where(rows == GONE, found, rows)
        if (rows != GONE).all():
            break
    return rows


def _random_sample(sheet: ReturnedSheet, rows: np.ndarray, marked: np.ndarray, labels: Labels) -> np.ndarray:
    """Its rows. While the data is as it was, that includes the lines that were deleted from the sheet."""
    labelled = np.flatnonzero(labels.values.notna())
    seed = zlib.crc32("\n".join(labels.texts).encode(errors="replace"))
    order = np.random.RandomState(seed).permutation(labelled)  # this generator's stream is frozen for good
    drawn, found = order[: min(100, len(labelled) // 10)], rows != GONE
    agrees = SPOT_CHECK not in sheet or np.array_equal(np.isin(rows[found], drawn), marked[found])
    in_place = all(row + 1 == old for row, old in zip(rows, sheet.rows, strict=True) if row != GONE)
    return np.unique(drawn if found.any() and in_place and agrees else rows[marked & found])
