"""The review sheet: every row, in the order worth reviewing, with a column for the reviewer's answer."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.labels.texts import SEPARATOR
from raoloss.tables.identity.records import Records
from raoloss.tables.sheets.fingerprint import Fingerprint, label_code
from raoloss.tables.spreadsheet import write_csv, write_xlsx

ROW, GIVEN, SUGGESTED, PROBABILITY, FLAGGED = "row", "given_label", "suggested_label", "error_probability", "flagged"
CORRECTED, SPOT_CHECK, DISAGREEMENT, FINGERPRINT = "corrected_label", "spot_check", "disagreement", "fingerprint"
VOTES, CONSENSUS_ERROR = "annotator_votes", "consensus_error"
AGAINST, SIMILAR, DATA_ISSUE, LIKELY = "against_label", "similar_answers", "data_issue", "likely_value"
DETAILS = {"expected": LIKELY, "low": "likely_low", "high": "likely_high"}
DETAILS |= {name: name for name in ("looks_like", "tags_in_doubt", "suggestion_confidence")}
"""The columns for what an audit of numbers, tags or empty labels adds, by the audit's names for them."""
OWN_COLUMNS = (
    *(ROW, GIVEN, SUGGESTED, PROBABILITY, FLAGGED, CORRECTED, SPOT_CHECK),
    *(CONSENSUS_ERROR, VOTES, DISAGREEMENT, FINGERPRINT, AGAINST, SIMILAR, DATA_ISSUE, *DETAILS.values()),
)
XLSX_ROWS = 100_000

_MOST_COLUMNS_SHOWN = 1000  # older spreadsheet programs open no more than 1,024
_OWN_KEYS = set(map(name_key, OWN_COLUMNS))


def name_in_sheet(column: str) -> str:
    """A user's column keeps its name, unless the sheet has a column of that name itself."""
    return f"{column} (data)" if name_key(column) in _OWN_KEYS else column


def cannot_tell(classes: Sequence[str]) -> str:
    """What a reviewer writes for "cannot tell"."""
    return "cannot tell" if "?" in classes else "?"


def build_sheet(
    records: Records,
    labels: np.ndarray,
    audit: pd.DataFrame,
    *,
    draws: np.ndarray,
    spot_check: np.ndarray,
    answers: Mapping[int, str],
    originals: Mapping[int, str],
    remarks: Mapping[str, Mapping[int, str]],
) -> pd.DataFrame:
    """The sheet, in the data's order. `labels` are texts, and `remarks` are further columns, each by row."""
    n_rows, flagged = len(labels), audit[FLAGGED].to_numpy(bool)
    suggested = [str(label) for label in audit[SUGGESTED].tolist()]

    def sparse(cells: Mapping[int, str]) -> np.ndarray:
        column = np.full(n_rows, None, dtype=object)
        column[list(cells)] = list(cells.values())
        return column

    own = {
        ROW: records.row_numbers,
        GIVEN: [text or None for text in labels],
        SUGGESTED: suggested,
        PROBABILITY: audit[PROBABILITY].to_numpy(np.float64).round(6),
        FLAGGED: flagged,
        CORRECTED: sparse(answers),
        SPOT_CHECK: spot_check,
    }
    if CONSENSUS_ERROR in audit:
        own[CONSENSUS_ERROR] = audit[CONSENSUS_ERROR].to_numpy(np.float64).round(6)
    own |= {column: shown_detail(audit[name]) for name, column in DETAILS.items() if name in audit}
    keys = map("{:016x}".format, records.keys.tolist())
    seen = sparse({**remarks.get(DISAGREEMENT, {}), **answers})  # what a new answer may replace
    codes = (map(label_code, texts) for texts in (labels, suggested, seen, sparse(originals)))
    contents = map("{:x}".format, records.contents.tolist()) if records.id_column else [None] * n_rows
    marks = map(Fingerprint, keys, draws.tolist(), flagged.tolist(), spot_check.tolist(), *codes, contents)
    shown = sorted(records.frame, key=lambda name: name != records.id_column)[:_MOST_COLUMNS_SHOWN]
    users = {name_in_sheet(name): records.frame[name] for name in shown}
    added = {name: sparse(cells) for name, cells in remarks.items()}
    return pd.DataFrame({**own, **added, **users, FINGERPRINT: list(map(str, marks))}, copy=False)


def shown_detail(values: pd.Series) -> np.ndarray:
    """Tags stay in their order."""
    if values.dtype.kind == "f":
        return np.array([float(f"{number:.6g}") for number in values.tolist()])
    return np.array([SEPARATOR.join(map(str, one)) if isinstance(one, tuple) else one for one in values], dtype=object)


def write_sheet(sheet: pd.DataFrame, classes: Sequence[str], path: Path) -> None:
    """Write CSV or xlsx, by the ending of `path`. A long xlsx keeps its top, the spot checks and all answers.

    Any `classes` make its drop-down.
    """
    if path.suffix == ".xlsx":
        kept = (np.arange(len(sheet)) < XLSX_ROWS) | sheet[SPOT_CHECK] | sheet[CORRECTED].notna()
        write_xlsx(sheet[kept], path, answer_column=CORRECTED, choices=classes and [*classes, cannot_tell(classes)])
    else:
        write_csv(sheet, path)
