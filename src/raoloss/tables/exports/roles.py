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
    if key and _repeats(frame[key]):
        view, export = _one_row_an_item_if_possible(_with_own_keys(view, export), export)
    has_annotators = _texts(view.frame[export.annotator]).nunique() > 1 or (key and _repeats(view.frame[key]))
    return replace(view, export=export if has_annotators else replace(export, annotator=None))


def _only_label(frame: pd.DataFrame, candidates: list[str], key: str | None) -> str | None:
    """The only candidate, or else the only one whose values recur between items, as classes do."""
    if len(candidates) > 1:
        items = frame[key] if key else frame.index.to_series()
        texts = {name: _texts(frame[name]).dropna() for name in candidates if not name.startswith("_data_")}
        candidates = [name for name, own in texts.items() if 1 < own.nunique() <= items[own.index].nunique() / 2]
    return candidates[0] if len(candidates) == 1 else None


def _with_own_keys(view: View, export: Export) -> View:
    """Two uploads may number their items alike, and hashes collide. Such items get a digest after their key."""
    frame, others = view.frame, {export.key, export.label, *export.answers, *export.bookkeeping}
    keys = _texts(frame[export.key])
    own = pd.DataFrame({name: _texts(cells) for name, cells in frame.items() if name not in others}, frame.index)
    own = own[[name for name, cells in own.items() if cells.notna().all() and cells.nunique() > keys.nunique() / 2]]
    # A box for remarks, which a CSV does not mark as an answer, differs between the annotators of most items.
    is_redone = frame.duplicated([export.key, export.annotator]).groupby(keys).transform("any").fillna(False)
    differs = own[keys.duplicated(keep=False) & ~is_redone].groupby(keys).nunique().gt(1).mean() > 0.5
    content = (own if differs.all() else own.loc[:, ~differs]).assign(**{str(export.key): keys})
    digests = pd.util.hash_pandas_object(content, index=False)
    is_shared = digests.groupby(keys).transform("nunique") > 1
    if not is_shared.any():
        return view
    keys = keys.mask(is_shared, keys + (digests % 2**32).map(" #{:08x}".format))
    note = f"Different records that share their {export.key!r} were kept apart, as in {keys[is_shared].iloc[0]!r}"
    return view.derived(frame.assign(**{str(export.key): keys})).counting(note, keys[is_shared].nunique())


def _one_row_an_item_if_possible(view: View, export: Export) -> tuple[View, Export]:
    """If no item has two answers, each keeps just the row that a correction belongs in.

    The other rows are those of someone who has answered nothing, or of an assignment that was done again.
    """
    frame = view.frame
    items = pd.Series(pd.factorize(frame[export.key])[0])
    is_answered = frame[list({export.label, *export.answers})].apply(_texts).notna().any(axis=1)
    if items.min() < 0 or is_answered.groupby(items).sum().max() > 1:
        return view, export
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


def _repeats(keys: pd.Series) -> bool:
    return bool(keys.dropna().duplicated().any())
