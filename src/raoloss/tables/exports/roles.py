"""What the exports of all tools share: which answer is the label, which rows are one item, and who answered."""

from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.cells.names import match_name
from raoloss.cells.text import as_text, tidy
from raoloss.tables.views import Edits, Export, View


def with_roles(view: View, export: Export, asked: str | None) -> View:
    """The view with its `export` fitted to the columns and rows that it really has."""
    frame = view.frame
    key = export.key if export.key in frame else None
    bookkeeping = [name for name in frame if name in export.bookkeeping and name not in (key, *export.answers)]
    export = replace(export, key=key, bookkeeping=bookkeeping)
    # Where the layout shows no answers, any column but the tool's own may be one.
    candidates = list(export.answers) or [name for name in frame if name not in (key, *bookkeeping)]
    export = replace(export, label=match_name(frame, asked) if asked else _only_label(frame, candidates, key))
    # A column of the item, such as the consensus of an earlier round, is nobody's answer.
    if export.label not in candidates or export.annotator not in frame:
        return replace(view, export=replace(export, annotator=None))
    has_repeats = key is not None and frame[key].dropna().duplicated().any()
    if has_repeats and (thinned := _with_one_row_an_item(view, export)):
        (view, export), has_repeats = thinned, False
    has_annotators = has_repeats or _texts(view.frame[export.annotator]).nunique() > 1
    return replace(view, export=export if has_annotators else replace(export, annotator=None))


def _only_label(frame: pd.DataFrame, candidates: list[str], key: str | None) -> str | None:
    """The only candidate, or else the only one whose values recur between items, as classes do."""
    if len(candidates) > 1:
        items = frame[key] if key else frame.index.to_series()
        texts = {name: _texts(frame[name]).dropna() for name in candidates if not name.startswith("_data_")}
        candidates = [name for name, own in texts.items() if 1 < own.nunique() <= items[own.index].nunique() / 2]
    return candidates[0] if len(candidates) == 1 else None


def _with_one_row_an_item(view: View, export: Export) -> tuple[View, Export] | None:
    """Each item keeps just the row that a correction belongs in. None if some item has two answers.

    The other rows are those of someone who has answered nothing, or of an assignment that was done again.
    """
    frame = view.frame
    # Two uploads may number their items alike, and hashes collide. So an item is its key and the cells that it has.
    own = frame.drop(columns=[export.label, *export.answers, *export.bookkeeping]).apply(_texts)
    items = own.groupby(list({export.key, *own.dropna(axis=1)}), sort=False).ngroup()
    is_answered = frame[list({export.label, *export.answers})].apply(_texts).notna().any(axis=1)
    if items.hasnans or is_answered.groupby(items).sum().max() > 1:
        return None
    n_answers = is_answered.groupby(_texts(frame[export.annotator]), dropna=False).transform("sum")
    order = np.lexsort([-n_answers, frame.index.isin(export.void_rows), ~is_answered, items])
    rows = items[order].drop_duplicates().index

    def back(edits: Edits) -> Edits:
        return {name: {int(rows[row]): cell for row, cell in cells.items()} for name, cells in edits.items()}

    def among_kept(some: frozenset[int]) -> frozenset[int]:
        return frozenset(np.flatnonzero(rows.isin(some)).tolist())

    export = replace(export, void_rows=among_kept(export.void_rows), verified_rows=among_kept(export.verified_rows))
    return view.derived(frame.iloc[rows].reset_index(drop=True), back), export


def _texts(cells: pd.Series) -> pd.Series:
    """An empty list is an empty cell."""
    return tidy(as_text(cells)).to_pandas().mask(lambda texts: texts == "[]")
