"""Which rows a caller means: positions, or names in a frame's index."""

from typing import Any

import numpy as np
import pandas as pd

from raoloss.audit.result import LabelAudit
from raoloss.errors import InputError
from raoloss.labels.codes import to_array
from raoloss.labels.spelling import spelling_key

_CLEAR_LEAD = 3  # answers


def positions_of(rows: Any, audit: LabelAudit, offered: set[int], labels: np.ndarray | None = None) -> np.ndarray:
    """A pandas `Index` holds names. Plain numbers are positions, and are refused if they seem to be names."""
    index, n_rows = audit.index, len(audit.flagged)
    if isinstance(rows, pd.Index) and index is not None:
        if (unclear := rows[~rows.isin(index.drop_duplicates(keep=False))]).size:
            raise InputError(f"The audit's index must name each row once, unlike {unclear[0]!r}. Pass positions.")
        return index.get_indexer_for(rows)
    positions = np.atleast_1d(to_array(rows))
    are_whole = positions.ndim == 1 and (positions.dtype.kind in "iu" or not len(positions))
    if not are_whole or ((positions < 0) | (positions >= n_rows)).any():
        raise InputError(f"rows must be positions from 0 to {n_rows - 1}, as `next` gives them, got {positions}")
    if index is not None and index.is_unique and not offered.issuperset(positions.tolist()):
        # On a shuffled frame, `flagged.index.tolist()` holds valid positions too, but of other rows.
        named = index.get_indexer(positions)
        if (named >= 0).all() and (named != positions).any() and _fit_better(named, positions, audit, labels):
            raise InputError(
                "These numbers may be positions, or names in the frame's index. Pass pd.Index(names), or "
                "X.index[positions]."
            )
    return positions


def _fit_better(rows: np.ndarray, others: np.ndarray, audit: LabelAudit, labels: np.ndarray | None) -> bool:
    """Whether `rows` are more like what a person would answer: all suspects, or rows that `labels` suit better."""
    suspect = audit.flagged | audit.hard
    if suspect[rows].all() and not suspect[others].all():
        return True
    if labels is None or labels.shape != rows.shape:
        return False
    keys = list(map(spelling_key, labels))
    hits = [np.sum(np.array(list(map(spelling_key, audit.suggested_label[some]))) == keys) for some in (rows, others)]
    return bool(hits[0] - hits[1] >= max(_CLEAR_LEAD, len(rows) ** 0.5))
