"""The review sheet: every row, most suspect first, with a column for the reviewer's answer."""

import zlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from raoloss.atomic import atomic_path
from raoloss.cells.names import name_key
from raoloss.cells.text import as_text
from raoloss.tables.labels import Labels
from raoloss.tables.spreadsheet import write_csv, write_xlsx

FORMAT_VERSION = 1
ROW, GIVEN, CORRECTED, SPOT_CHECK, FINGERPRINT = "row", "given_label", "corrected_label", "spot_check", "fingerprint"
OWN_COLUMNS = (ROW, GIVEN, "suggested_label", "error_probability", "flagged", CORRECTED, SPOT_CHECK, FINGERPRINT)
XLSX_ROWS = 100_000

_MOST_COLUMNS_SHOWN = 1000  # older spreadsheet programs open no more than 1,024
_MOST_SPOT_CHECKS = 100
_ROWS_A_HASH_BATCH = 10_000


def name_in_sheet(column: str) -> str:
    """A user's column keeps its name, unless the sheet has a column of that name itself."""
    return f"{column} (data)" if name_key(column) in map(name_key, OWN_COLUMNS) else column


def fingerprints(others: pd.DataFrame) -> np.ndarray:
    """For each row, a checksum of all its cells but the label, in a spelling that no spreadsheet alters."""
    names = sorted(others.columns, key=name_key)
    checksums: list[int] = []
    for start in range(0, len(others), _ROWS_A_HASH_BATCH):
        batch = others.iloc[start : start + _ROWS_A_HASH_BATCH]
        cells = [as_text(batch[name]).cast(pa.large_binary()).fill_null(b"") for name in names]
        rows = pc.binary_join_element_wise(*cells, pa.scalar(b"\x1f", pa.large_binary()))
        checksums += map(zlib.crc32, rows.to_pylist())
    return np.array([f"v{FORMAT_VERSION}-{checksum:08x}" for checksum in checksums], dtype=object)


def spot_checks(labels: Labels) -> np.ndarray:
    """Mark a tenth of the labelled rows at random, at most 100.

    The draw depends on the labels alone. So every round marks the same rows, and a file whose
    sample has been corrected, and no longer stands for the rest, gets a new one.
    """
    labelled = np.flatnonzero(labels.values.notna())
    seed = zlib.crc32("\n".join(labels.texts).encode(errors="replace"))
    order = np.random.RandomState(seed).permutation(labelled)  # this generator's stream is frozen for good
    marked = np.zeros(len(labels.values), dtype=bool)
    marked[order[: min(_MOST_SPOT_CHECKS, len(labelled) // 10)]] = True
    return marked


def build_sheet(
    others: pd.DataFrame, labels: Labels, audit: pd.DataFrame, decisions: Mapping[int, str], id_column: str | None
) -> pd.DataFrame:
    """The sheet for a table's `labels` and its `others` columns. `decisions` are the answers of earlier rounds."""
    corrected = np.full(len(others), None, dtype=object)
    corrected[list(decisions)] = list(decisions.values())
    own = {
        ROW: np.arange(1, len(others) + 1),
        GIVEN: [text or None for text in labels.texts],
        "suggested_label": [str(label) for label in audit["suggested_label"].tolist()],
        "error_probability": audit["error_probability"].to_numpy(np.float64).round(6),
        "flagged": audit["flagged"].to_numpy(bool),
        CORRECTED: corrected,
        SPOT_CHECK: spot_checks(labels),
    }
    shown = sorted(others, key=lambda name: name != id_column)[:_MOST_COLUMNS_SHOWN]
    users = {name_in_sheet(name): others[name] for name in shown}
    sheet = pd.DataFrame({**own, **users, FINGERPRINT: fingerprints(others)}, copy=False)
    return sheet.iloc[np.argsort(-audit["error_probability"].to_numpy(np.float64), kind="stable")]


def write_sheet(sheet: pd.DataFrame, labels: Labels, path: Path) -> None:
    """Write CSV or xlsx, by the ending of `path`. A long xlsx keeps its top, the spot checks and all answers."""
    with atomic_path(path) as draft:
        if path.suffix == ".xlsx":
            kept = (np.arange(len(sheet)) < XLSX_ROWS) | sheet[SPOT_CHECK] | sheet[CORRECTED].notna()
            write_xlsx(sheet[kept], draft, answer_column=CORRECTED, choices=list(labels.classes))
        else:
            write_csv(sheet, draft)
