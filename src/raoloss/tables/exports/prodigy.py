"""Prodigy's `db-out`, with the fields that its reference of annotation interfaces gives.

The `choice` interface lists the chosen options under `accept`. The `classification` interface proposes one `label`.
In both, `answer` says whether the annotator pressed accept, reject or ignore.
"""

import re
from dataclasses import replace

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.tables.views import Export, View

_ANSWER, _ACCEPT, _LABEL = "answer", "accept", "label"
_BOOKKEEPING = re.compile(
    r"_.*|meta\.(score|pattern|model)|(answer|accept|label|score|priority|flagged|user_input|options|config|spans|"
    r"tokens|cats|llm|versions|sessions|view_id)(\..*)?"
)


def read(view: View, asked: str | None) -> View | None:
    """The answers, if the records are Prodigy's. A label is empty where the annotator did not stand by it."""
    stored = view.frame
    if not {"_input_hash", _ANSWER} <= set(stored):
        return None
    proposes_several = _LABEL in stored and stored[_LABEL].nunique() > 1
    usual = _ACCEPT if _ACCEPT in stored else _LABEL if proposes_several else _ANSWER
    label = match_name(stored.columns.intersection([_ACCEPT, _LABEL, _ANSWER]), asked) or usual
    key, own = "_input_hash", list(filter(_BOOKKEEPING.fullmatch, stored))
    if label == _ANSWER and proposes_several:  # an item is then a text together with the class proposed for it
        key, own = "_task_hash", [name for name in own if name != _LABEL]
    annotators = stored.columns.intersection(["_annotator_id", "_session_id"])
    annotator = max(annotators, key=lambda name: stored[name].count(), default=None)

    counts = stored[_ANSWER].isin([_ACCEPT, "reject"] if label == _ANSWER else [_ACCEPT])
    cells = stored[label].astype(object).where(counts, None)
    if label == _LABEL:
        cells = _with_other_accepted(cells, stored.filter(["_input_hash", "text", "image", annotator]))
    view = view.with_column(label, cells, lambda _, cell: {_ANSWER: _ACCEPT, label: cell})
    for button, n_tasks in stored[_ANSWER][~counts].value_counts().items():
        view = view.counting(f"Tasks answered with {button!r} count as no answer", n_tasks)
    return replace(view, export=Export("Prodigy", key, annotator, [label], own))


def _with_other_accepted(labels: pd.Series, tasks: pd.DataFrame) -> pd.Series:
    """Whoever accepts two proposed classes for one input has given it several labels. Those cells list them all."""
    groups = tasks.groupby(list(tasks), dropna=False, sort=False).ngroup()
    several = labels.dropna()[lambda cells: cells.groupby(groups).transform("nunique") > 1]
    lists = several.groupby(groups).agg(list)
    return labels.mask(labels.index.isin(several.index), groups.map(lists)) if len(several) else labels
