"""The review sheet: every row, most suspect first, with a column for the reviewer's answer."""

import zlib
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.atomic import atomic_path
from raoloss.cells.names import name_key
from raoloss.tables.fingerprint import fingerprints
from raoloss.tables.labels import Labels
from raoloss.tables.spreadsheet import write_csv, write_xlsx

ROW, GIVEN, CORRECTED, SPOT_CHECK, FINGERPRINT = "row", "given_label", "corrected_label", "spot_check", "fingerprint"
OWN_COLUMNS = (ROW, GIVEN, "suggested_label", "error_probability", "flagged", CORRECTED, SPOT_CHECK, FINGERPRINT)
XLSX_ROWS = 100_000

_MOST_COLUMNS_SHOWN = 1000  # older spreadsheet programs open no more than 1,024
_MOST_SPOT_CHECKS = 100


def name_in_sheet(column: str) -> str:
    """A user's column keeps its name, unless the sheet has a column of that name itself."""
    return f"{column} (data)" if name_key(column) in map(name_key, OWN_COLUMNS) else column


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
    others: pd.DataFrame,
    labels: Labels,
    audit: pd.DataFrame,
    decisions: Mapping[int, str],
    id_column: str | None,
    ignored: Collection[str] = (),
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
    shown = sorted(others.columns.drop(list(ignored)), key=lambda name: name != id_column)[:_MOST_COLUMNS_SHOWN]
    users = {name_in_sheet(name): others[name] for name in shown}
    sheet = pd.DataFrame(
        {**own, **users, FINGERPRINT: fingerprints(others, str(labels.values.name), ignored)}, copy=False
    )
    return sheet.iloc[np.argsort(-audit["error_probability"].to_numpy(np.float64), kind="stable")]


def write_sheet(sheet: pd.DataFrame, labels: Labels, path: Path) -> None:
    """Write CSV or xlsx, by the ending of `path`. A long xlsx keeps its top, the spot checks and all answers."""
    with atomic_path(path) as draft:
        if path.suffix == ".xlsx":
            kept = (np.arange(len(sheet)) < XLSX_ROWS) | sheet[SPOT_CHECK] | sheet[CORRECTED].notna()
            write_xlsx(sheet[kept], draft, answer_column=CORRECTED, choices=list(labels.classes))
        else:
            write_csv(sheet, draft)
