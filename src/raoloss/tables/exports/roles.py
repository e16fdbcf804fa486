"""What the exports of all tools share: which answer is the label, which rows are one item, and who answered."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.cells.names import match_name
from raoloss.cells.text import as_text, tidy
from raoloss.errors import InputError
from raoloss.tables.label_cells import LabelCells
from raoloss.tables.views import Export, Taken, View, with_record

_FEW_CLASSES = 20


def with_roles(view: View, export: Export, asked: str | None, candidates: Sequence[str] | None = None) -> View:
    """The view with `export`, fitted to the columns and rows that it really has.

    The label is the one `asked` for, or else the only one of the `candidates` that holds classes. These are the
    export's `answers`, unless the format does not tell those from the item's own columns.
    """
    before, view = set(view.frame), with_record(view, asked)
    frame, folded = view.frame, list(set(view.frame) - before)
    candidates = [name for name in frame if name in (*(export.answers if candidates is None else candidates), *folded)]
    key = export.key if export.key in frame else None
    label = match_name(frame, asked) if asked else _only_label(frame[candidates], frame.get(key, frame.index))
    answers = [name for name in frame if name in (*export.answers, *folded)]
    bookkeeping = [name for name in frame if name in export.bookkeeping and name not in (key, *answers)]
    export = replace(export, key=key, label=label, answers=answers, bookkeeping=bookkeeping)
    # A column of the item, such as the consensus of an earlier round, is nobody's answer.
    has_annotators = label in candidates and export.annotator in frame
    if has_annotators and key and _repeats(frame[key]):
        view, export = _one_row_an_item_if_possible(_with_own_keys(view, export), export)
    frame = view.frame
    has_annotators = has_annotators and (_texts(frame[export.annotator]).nunique() > 1 or _repeats(frame.get(key)))
    view.export = export if has_annotators else replace(export, annotator=None)
    return view


def _only_label(candidates: pd.DataFrame, keys: pd.Series | pd.Index) -> str | None:
    names = list(candidates)
    if len(names) > 1:
        answers = {name: class_answers(cells, pd.Series(keys)) for name, cells in candidates.items()}
        names = [name for name in names if len(answers[name])]
        # Annotators disagree now and then. The item's own columns do not.
        names = [name for name in names if answers[name].groupby(pd.Series(keys)).nunique().max() > 1] or names
    return names[0] if len(names) == 1 else None


def class_answers(column: pd.Series, keys: pd.Series) -> pd.Series:
    """The filled cells as text, if they look like classes of the items with these `keys`. Otherwise none."""
    cells = LabelCells(column)
    try:
        texts = _texts(pd.Series(cells.names) if cells.are_wrapped else column).dropna()
    except InputError:
        return column[:0]
    n_items = keys[texts.index].nunique()
    return texts if 1 < texts.nunique() <= max(min(_FEW_CLASSES, n_items / 2), n_items / 4) else texts[:0]


def _with_own_keys(view: View, export: Export) -> View:
    """Two uploads may number their items alike, and hashes collide. Such items get a digest after their key."""
    keys = _texts(view.frame[export.key])
    content = _content(view.frame, export)
    digests = pd.util.hash_pandas_object(content, index=False) if len(content.columns) else pd.Series(0, keys.index)
    is_shared = digests.groupby(keys).transform("nunique") > 1
    if not is_shared.any():
        return view
    view, own = View(view), keys.mask(is_shared, keys + (digests % 2**32).map(" #{:08x}".format))
    view.frame = view.frame.assign(**{str(export.key): own})
    view.notes.append(
        f"Different records that share their {export.key!r} were kept apart, as in {own[is_shared].iloc[0]!r}: "
        f"{own[is_shared].nunique():,}."
    )
    return view


def _content(frame: pd.DataFrame, export: Export) -> pd.DataFrame:
    """The columns that tell items apart, such as a text or the address of an image."""
    keys, others = frame[export.key], {export.key, export.label, *export.answers, *export.bookkeeping}
    own = pd.DataFrame({name: _texts(cells) for name, cells in frame.items() if name not in others}, frame.index)
    own = own[[name for name, cells in own.items() if cells.notna().all() and cells.nunique() > keys.nunique() / 2]]
    # Where the format does not say so, a box for remarks shows by differing between the annotators of most items.
    is_redone = frame.duplicated([export.key, export.annotator]).groupby(keys).transform("any").fillna(False)
    differs = own[keys.duplicated(keep=False) & ~is_redone].groupby(keys).nunique().gt(1).mean() > 0.5
    return own if differs.all() else own.loc[:, ~differs]


def _one_row_an_item_if_possible(view: View, export: Export) -> tuple[View, Export]:
    """If no item has two answers, each keeps just the row that a correction belongs in.

    The other rows are those of someone who has answered nothing, or of an assignment that was done again.
    """
    frame = view.frame
    items = pd.Series(pd.factorize(frame[export.key])[0])
    is_answered = (
        pd.concat([_texts(frame[name]) for name in {export.label, *export.answers}], axis=1).notna().any(axis=1)
    )
    if items.min() < 0 or is_answered.groupby(items).sum().max() > 1:
        return view, export
    n_answers = is_answered.groupby(_texts(frame[export.annotator]), dropna=False).transform("sum")
    order = np.lexsort([-n_answers, frame.index.isin(export.void_rows), ~is_answered, items])
    rows = items[order].drop_duplicates().index
    void, verified = (
        frozenset(np.flatnonzero(rows.isin(one)).tolist()) for one in (export.void_rows, export.verified_rows)
    )
    return Taken(view, rows.tolist()), replace(export, void_rows=void, verified_rows=verified)


def _texts(cells: pd.Series) -> pd.Series:
    """An empty list is an empty cell."""
    return tidy(as_text(cells)).to_pandas().mask(lambda texts: texts == "[]")


def _repeats(keys: pd.Series | None) -> bool:
    return keys is not None and bool(keys.dropna().duplicated().any())
