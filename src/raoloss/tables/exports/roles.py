"""What the readers of all tools share: which answer is the label, and whether there are annotators to tell apart."""

from collections.abc import Iterable, Sequence

import pandas as pd

from raoloss.cells.names import match_name
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables.label_cells import SeveralLabelsError, plain_labels
from raoloss.tables.views import Export, View, with_record

_FEW_CLASSES = 20


def with_roles(
    view: View,
    tool: str,
    *,
    key: str,
    annotator: str | None,
    answers: Sequence[str],
    bookkeeping: Iterable[str],
    asked: str | None,
    candidates: Sequence[str] | None = None,
    void_rows: Iterable[int] = (),
) -> View:
    """Set the view's `export`. The label is the one `asked` for, or else the only one of the `candidates` that fits.

    The `candidates` are the `answers`, unless the format does not tell those from the item's own columns.
    """
    before, view = set(view.frame), with_record(view, asked)
    frame, folded = view.frame, list(set(view.frame) - before)
    candidates = [*(name for name in (answers if candidates is None else candidates) if name in frame), *folded]
    keys = frame[key] if key in frame else frame.index.to_series()
    label = match_name(frame, asked) if asked else _only_label(frame[candidates], keys)
    # A column of the item, such as the consensus of an earlier round, is nobody's answer.
    if label not in candidates or annotator not in frame or not _tells_answers_apart(frame[annotator], keys):
        annotator = None
    answers = [name for name in frame if name in (*answers, *folded)]
    bookkeeping = set(bookkeeping) - {key, *answers}
    own = tuple(name for name in frame if name in bookkeeping)
    view.export = Export(
        tool, key if key in frame else None, annotator, label, tuple(answers), own, frozenset(void_rows)
    )
    return view


def _only_label(candidates: pd.DataFrame, keys: pd.Series) -> str | None:
    names = list(candidates)
    if len(names) > 1:
        answers = {name: class_answers(cells, keys) for name, cells in candidates.items()}
        most = max(map(len, answers.values()))
        names = [name for name in names if len(answers[name]) > most / 2]  # a box for remarks is mostly left empty
        # Annotators disagree now and then. The item's own columns do not.
        names = [name for name in names if answers[name].groupby(keys).nunique().max() > 1] or names
    return names[0] if len(names) == 1 else None


def class_answers(column: pd.Series, keys: pd.Series) -> pd.Series:
    """The filled cells as text, if they look like classes of the items with these `keys`. Otherwise none."""
    try:
        classes = plain_labels(column)
    except SeveralLabelsError:
        return as_text(column).to_pandas().dropna()
    except InputError:
        classes = column[:0]
    texts = as_text(classes).to_pandas().dropna()
    n_items = keys[texts.index].nunique()
    return texts if 1 < texts.nunique() <= max(min(_FEW_CLASSES, n_items / 2), n_items / 4) else texts[:0]


def _tells_answers_apart(annotators: pd.Series, keys: pd.Series) -> bool:
    return len(as_text(annotators).drop_null().unique()) > 1 or bool(keys.dropna().duplicated().any())
