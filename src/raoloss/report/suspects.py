"""The most suspect rows, with enough of their cells to judge them by."""

import base64
import io
import re
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.cells.images import open_image
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.kinds import Column
from raoloss.report.votes import spelled_votes, tally
from raoloss.tables.sheets.sheet import shown_detail

_MOST_ROWS, _MOST_UNFLAGGED_ROWS = 60, 6
_WORTH_A_LOOK = 0.05
_THUMBNAIL_PIXELS = 240
_MOST_TEXTS, _MOST_FIELDS, _MOST_COLUMNS_SEARCHED = 2, 6, 200
_LONG_FRACTION = re.compile(r"-?\d{1,6}\.\d{7,}(e[-+]?\d+)?")


def suspects(
    audit: LabelAudit, frame: pd.DataFrame, columns: list[Column], ids: pd.Series | None, numbers: np.ndarray
) -> list[dict[str, Any]]:
    """The top of the review sheet. If no row is flagged, the few that come closest."""
    rows = _top_rows(audit)
    shown = frame.iloc[rows].rename(columns=str)

    def cells(kinds: tuple[str, ...], most: int) -> dict[str, list[str | None]]:
        names = [column.name for column in columns if column.kind in kinds]
        return {name: as_text(shown[name]).to_pylist() for name in names[:most]}

    paths = next(iter(cells(("image",), 1).values()), [None] * len(rows))
    texts, fields = cells(("text",), _MOST_TEXTS), cells(("number", "category", "date"), _MOST_COLUMNS_SEARCHED)
    # A column that is the same in every row shown tells least.
    telling = sorted(fields, key=lambda name: len(set(fields[name])) == 1)[:_MOST_FIELDS]
    named = {
        name: pd.Series(audit.details[name][rows]) for name in ("looks_like", "tags_in_doubt") if name in audit.details
    }
    details = {name.replace("_", " "): shown_detail(values) for name, values in named.items()}
    keys = [None] * len(rows) if ids is None else as_text(ids.iloc[rows]).to_pylist()
    return [
        {
            "row": int(numbers[row]),
            "id": key or (PurePath(path).name if path else None),
            "given": audit.target.format(audit.given_label[row]),
            "suggested": audit.target.format(audit.suggested_label[row]) if audit.flagged[row] else None,
            "error_probability": float(audit.error_probability[row]),
            "picture": _thumbnail(path) if path else None,
            "texts": [text for column in texts.values() if (text := column[index])],
            "fields": {name: _brief(cell) for name in telling if (cell := fields[name][index])}
            | {name: cell for name, column in details.items() if (cell := column[index])},
            "votes": spelled_votes(tally(audit, row)),
        }
        for index, (row, key, path) in enumerate(zip(rows.tolist(), keys, paths, strict=True))
    ]


def _top_rows(audit: LabelAudit) -> np.ndarray:
    any_flagged = audit.flagged.any()
    rows = np.flatnonzero(audit.flagged if any_flagged else audit.error_probability >= _WORTH_A_LOOK)
    rows = rows[np.argsort(-audit.error_probability[rows], kind="stable")]
    if audit.evidence is not None:  # one of a row's copies is enough
        rows = rows[~pd.Series(audit.evidence.grouping.copies[rows]).duplicated()]
    return rows[: _MOST_ROWS if any_flagged else _MOST_UNFLAGGED_ROWS]


def _thumbnail(path: str) -> str | None:
    """A small JPEG as a `data:` address, so that the report is one file. None if the file can no longer be read."""
    try:
        image = open_image(path, _THUMBNAIL_PIXELS)
    except InputError:
        return None
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    image.info.clear()  # a photo's comment would otherwise travel with it
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"


def _brief(cell: str) -> str:
    """
    >>> _brief("0.30000000000000004"), _brief("1234567.50")
    ('0.3', '1234567.50')
    """
    return f"{float(cell):.6g}" if _LONG_FRACTION.fullmatch(cell) else cell
