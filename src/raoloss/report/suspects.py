"""The most suspect rows, with enough of their cells to judge them by."""

import base64
import io
import re
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from raoloss.audit import LabelAudit
from raoloss.cells.images import open_image
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.features.kinds import Column
from raoloss.report.votes import spelled_votes, tally

_MOST_ROWS = 60
_MOST_UNFLAGGED_ROWS = 6
_WORTH_A_LOOK = 0.05
_THUMBNAIL_PIXELS = 240
_MOST_TEXTS = 2
_MOST_FIELDS = 6
_MOST_COLUMNS_SEARCHED = 200
_LONG_FRACTION = re.compile(r"-?\d{1,6}\.\d{7,}(e[-+]?\d+)?")


@dataclass(frozen=True)
class Suspect:
    row: int
    """Counted from 1, as in the review sheet."""
    id: str | None
    given: object
    suggested: object
    """None if no other class is suggested."""
    error_probability: float
    picture: str | None
    texts: list[str]
    fields: dict[str, str]
    votes: str
    """What the annotators said, if there are any."""


def suspects(
    audit: LabelAudit, frame: pd.DataFrame, columns: list[Column], ids: pd.Series | None, numbers: np.ndarray
) -> list[Suspect]:
    """The top of the review sheet. If no row is flagged, the few that come closest."""
    rows = _top_rows(audit)
    if not len(rows):
        return []
    shown = frame.iloc[rows].rename(columns=str)

    def cells(kinds: tuple[str, ...], most: int) -> dict[str, list[str | None]]:
        return {column.name: _spelled(shown[column.name]) for column in [c for c in columns if c.kind in kinds][:most]}

    paths = next(iter(cells(("image",), 1).values()), [None] * len(rows))
    texts = cells(("text",), _MOST_TEXTS)
    fields = _telling(cells(("number", "category", "date"), _MOST_COLUMNS_SEARCHED))
    keys = [None] * len(rows) if ids is None else _spelled(ids.iloc[rows])
    return [
        Suspect(
            row=int(numbers[row]),
            id=key or (PurePath(path).name if path else None),
            given=audit.given_label[row],
            suggested=audit.suggested_label[row] if audit.suggested_label[row] != audit.given_label[row] else None,
            error_probability=float(audit.error_probability[row]),
            picture=_thumbnail(path) if path else None,
            texts=[text for column in texts.values() if (text := column[place])],
            fields={name: _brief(cell) for name, column in fields.items() if (cell := column[place])},
            votes=spelled_votes(tally(audit, row)),
        )
        for place, (row, key, path) in enumerate(zip(rows.tolist(), keys, paths, strict=True))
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


def _spelled(column: pd.Series) -> list[str | None]:
    return as_text(column).to_pylist()


def _brief(cell: str) -> str:
    """
    >>> _brief("0.30000000000000004"), _brief("1234567.50")
    ('0.3', '1234567.50')
    """
    return f"{float(cell):.6g}" if _LONG_FRACTION.fullmatch(cell) else cell


def _telling(fields: dict[str, list[str | None]]) -> dict[str, list[str | None]]:
    """The first few columns, passing over those that are the same in every row shown."""
    kept = set(sorted(fields, key=lambda name: len(set(fields[name])) == 1)[:_MOST_FIELDS])
    return {name: column for name, column in fields.items() if name in kept}
