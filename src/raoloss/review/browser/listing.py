"""Which rows the list shows, and in what order."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from raoloss.review.browser.ranking import Ranking
from raoloss.review.browser.rows import RowDisplay
from raoloss.review.history import History

_OF_THE_LOG: dict[str, Callable[[History, int], bool]] = {
    "answered": lambda history, row: row in history.answers,
    "changed": lambda history, row: history.answers.get(row) not in (None, history.labels.texts[row]),
    "unsure": lambda history, row: any(vote.answer is None for vote in history.votes.get(row, ())),
    "disputed": lambda history, row: row in history.disputed,
    "noted": lambda history, row: bool(history.notes(row)),
}


class Filter(NamedTuple):
    """An empty text lets every row through."""

    show: str
    """`flagged`, `unanswered`, or a kind of row in the log."""
    given: str
    suggested: str
    """For an answered row, its answer."""
    text: str
    slice: str
    """A slice's rule."""


def matching_rows(wanted: Filter, ranking: Ranking, history: History, cells: RowDisplay) -> np.ndarray:
    """The most suspect first or, of the answered rows, the latest."""
    audit = ranking.review.audit
    if is_wanted := _OF_THE_LOG.get(wanted.show):
        rows = np.array([row for row in history.entries | history.answers if is_wanted(history, row)], np.intp)
        rows = rows[np.argsort([history.entries[row][-1].at for row in rows.tolist()], kind="stable")[::-1]]
    else:
        rows = np.argsort(-audit.error_probability, kind="stable")
        rows = rows[~np.isin(rows, list(history.answers)) & (audit.flagged[rows] | (wanted.show != "flagged"))]
    if wanted.slice:
        rows = rows[np.isin(rows, ranking.slice_rows.get(wanted.slice, []))]
    if wanted.given:
        rows = rows[_naming(wanted.given, history.labels.texts[rows], history)]
    if wanted.suggested:
        suggested = zip(rows.tolist(), audit.target.texts(audit.suggested_label[rows]), strict=True)
        rows = rows[_naming(wanted.suggested, [history.answers.get(row, text) for row, text in suggested], history)]
    return rows[cells.containing(wanted.text)[rows]] if wanted.text else rows


def _naming(name: str, labels: np.ndarray | list[str | None], history: History) -> np.ndarray:
    """A mask of the labels that are this class, or have this tag."""
    texts = pd.Series(labels, dtype=object)
    return texts.isin(
        [text for text in texts.dropna().unique() if text and name in history.labels.names_in(text)]
    ).values
