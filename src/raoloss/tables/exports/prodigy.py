"""Prodigy's `db-out`, with the fields that its reference of annotation interfaces gives.

The `choice` interface lists the chosen options under `accept`. The `classification` interface proposes one `label`.
In both, `answer` says whether the annotator pressed accept, reject or ignore.
"""

import re

import pandas as pd

from raoloss.cells.names import name_key
from raoloss.tables.exports.roles import with_roles
from raoloss.tables.views import Edits, Export, View

_ANSWER, _ACCEPT, _LABEL = "answer", "accept", "label"
_BOOKKEEPING = re.compile(
    r"_.*|meta\.(score|pattern|model)|(answer|accept|label|score|priority|flagged|user_input|options|config|spans|"
    r"tokens|cats|llm|versions|sessions|view_id)(\..*)?"
)


def read(records: View, asked: str | None) -> View | None:
    """The answers, if the records are Prodigy's. `asked` is the label that the user has named."""
    stored = records.frame
    if not {"_input_hash", _ANSWER} <= set(stored):
        return None
    n_proposed = stored[_LABEL].nunique() if _LABEL in stored else 0
    label = _ACCEPT if _ACCEPT in stored else _LABEL if n_proposed > 1 else _ANSWER
    label = next((name for name in (_ACCEPT, _LABEL, _ANSWER) if name in stored and name == name_key(asked)), label)
    own = list(filter(_BOOKKEEPING.fullmatch, stored))
    # Where the button pressed is the label, an item is a text together with the class that was proposed for it.
    asks_about_classes = label == _ANSWER and n_proposed > 1 and "_task_hash" in stored
    annotators = [name for name in ("_annotator_id", "_session_id") if name in stored]
    annotator = max(annotators, key=lambda name: stored[name].count(), default=None)
    key = "_task_hash" if asks_about_classes else "_input_hash"
    own = [name for name in own if not (asks_about_classes and name == _LABEL)]
    return with_roles(_Answers(records, label, annotator), Export("Prodigy", key, annotator, None, [label], own), asked)


class _Answers(View):
    """The label is empty where the annotator did not stand by it."""

    def __init__(self, records: View, label: str, annotator: str | None) -> None:
        super().__init__(records)
        source = records.frame
        self._label, pressed = label, source[_ANSWER]
        counts = pressed.ne("ignore") if label == _ANSWER else pressed.eq(_ACCEPT)
        counts = counts.fillna(False).astype(bool)
        cells = source[label].astype(object).where(counts, None)
        if label == _LABEL:
            cells = _with_other_accepted(cells, source.filter(["_input_hash", "text", "image", annotator]))
        self.frame = source.assign(**{label: cells})
        for button, n_tasks in pressed[~counts].value_counts().items():
            self.notes.append(f"Tasks answered with {button!r} count as no answer: {n_tasks:,}.")

    def _source_edits(self, edits: Edits) -> Edits:
        if self._label == _ANSWER or self._label not in edits:
            return edits
        return {**edits, _ANSWER: dict.fromkeys(edits[self._label], _ACCEPT)}


def _with_other_accepted(labels: pd.Series, tasks: pd.DataFrame) -> pd.Series:
    """Whoever accepts two proposed classes for one input has given it several labels. Those cells list them all."""
    groups = tasks.groupby(list(tasks), dropna=False, sort=False).ngroup()
    several = labels.dropna()[lambda cells: cells.groupby(groups).transform("nunique") > 1]
    lists = several.groupby(groups).agg(list)
    return labels.mask(labels.index.isin(several.index), groups.map(lists)) if len(several) else labels
