"""Which rows the list shows, and in what order."""

from typing import NamedTuple

import numpy as np

from raoloss.audit import LabelAudit
from raoloss.browser.rows import RowDisplay
from raoloss.review.history import History


class Filter(NamedTuple):
    """An empty text lets every row through."""

    show: str
    """`flagged`, `unanswered` or `answered`."""
    given: str
    suggested: str
    """For an answered row, its answer."""
    text: str


def matching_rows(wanted: Filter, audit: LabelAudit, history: History, cells: RowDisplay) -> np.ndarray:
    """The most suspect first or, of the answered rows, the latest."""
    answered = np.array(list(history.answers), np.intp)
    if wanted.show == "answered":
        rows = answered[::-1]
    else:
        rows = np.argsort(-audit.error_probability, kind="stable")
        rows = rows[~np.isin(rows, answered)]
    if wanted.show == "flagged":
        rows = rows[audit.flagged[rows]]
    if wanted.given:
        rows = rows[history.labels.texts[rows] == wanted.given]
    if wanted.suggested and wanted.show == "answered":
        rows = rows[[history.answers[row] == wanted.suggested for row in rows.tolist()]]
    elif wanted.suggested:
        rows = rows[audit.suggested_label[rows] == wanted.suggested]
    if wanted.text:
        rows = rows[cells.containing(wanted.text)[rows]]
    return rows
