"""Read another model's predictions: a row for each row of the data, and a column for each class or tag."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import listing, match_name
from raoloss.cells.text import as_text
from raoloss.errors import InputError, naming
from raoloss.tables.file import UNNAMED, ReadOptions
from raoloss.tables.identity.records import Records, cell_digests
from raoloss.tables.labels.column import Labels
from raoloss.tables.reading import read_table

_PREFIX = re.compile(r"(?i)^(probability|proba|prob|pred|score|class|p)[ _.:-]+")
_PREDICTED = ("prediction", "predicted", "predicted_label", "pred", "y_pred")
RANGE = ("low", "high")
OWN_COLUMNS = ("row", "prediction", "confidence", *RANGE)
"""Those that `raoloss predict` writes, beside an ID and the probabilities."""


def read_predictions(path: str, labels: Labels, records: Records, may_be_labels: bool) -> tuple[list[str], np.ndarray]:
    """The classes or tags of the columns, and the predictions in the order of the data's rows.

    Numbers have one column, and no names. If the file `may_be_labels`, each of those counts as fairly sure.
    """
    is_array = Path(path).suffix.lower() == ".npy"
    frame = _array(path) if is_array else read_table(path, ReadOptions(header=True), expect=_PREDICTED)
    own = [name for name in frame if not (records.find(name) or name.startswith(UNNAMED))]  # pandas' index has no name
    single = own[0] if len(own) == 1 else next(filter(None, (match_name(own, one) for one in _PREDICTED)), None)
    with naming(path):
        if not labels.classes:
            if single is None:
                raise InputError(
                    f"It needs one column of predicted numbers, named 'prediction'. It has {listing(frame)}."
                )
            return [], _numbers(_in_order(frame, [single], records)[single])[:, None]
        if single and may_be_labels:
            return _from_labels(_in_order(frame, [single], records)[single], labels)
        columns = {name: found for name in frame if (found := _class_named(name, labels))}
        if is_array or sorted(columns.values()) != sorted(labels.classes):
            columns = _by_place(list(frame), labels)
        frame = _in_order(frame, list(columns), records)
        return list(columns.values()), np.column_stack([_numbers(frame[name]) for name in columns])


def _from_labels(cells: pd.Series, labels: Labels) -> tuple[list[str], np.ndarray]:
    codes, texts = pd.factorize(labels.texts_of(cells))
    named = [labels.names_in(text) for text in texts]
    is_foreign = np.array([not set(some) <= labels.classes.keys() for some in named])[codes]
    if "" in texts or is_foreign.mean() > 0.5:
        raise InputError(
            f"Its column {cells.name!r} must have a label for every row, such as {listing(labels.classes, 'or')}. "
            "Probabilities need a column for each of those."
        )
    names = list(dict.fromkeys(chain(labels.classes, *named)))
    return names, (0.9 * np.array([np.isin(names, some) for some in named]) + 0.1 / len(names))[codes]


def _class_named(name: str, labels: Labels) -> str | None:
    found = (labels.find(text) for text in (name, _PREFIX.sub("", name)))
    return next((text for text in found if text in labels.classes), None)


def _array(path: str) -> pd.DataFrame:
    try:
        return pd.DataFrame(np.load(path, allow_pickle=False)).rename(columns=str)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: This is no array of rows by classes ({error}).") from None


def _in_order(frame: pd.DataFrame, predicted: list[str], records: Records) -> pd.DataFrame:
    """By a column that it shares with the data, if that tells the rows apart, and else by `raoloss predict`'s `row`."""
    if "row" in frame and not records.find("row"):
        frame = frame.iloc[np.argsort(_numbers(frame["row"]), kind="stable")].drop(columns="row")
    others = frame.drop(columns=[*predicted, *OWN_COLUMNS[1:]], errors="ignore")
    shared = {name: records.find(name) or _same_ids(frame[name], records) for name in others}
    for name in sorted(filter(shared.get, shared), key=lambda name: shared[name] != records.id_column):
        ours, theirs = pd.Index(records.digests(str(shared[name]))), pd.Index(cell_digests(frame[name]))
        if ours.is_unique and theirs.is_unique:
            if ((places := theirs.get_indexer(ours)) < 0).any():
                raise InputError(f"It lacks the {name!r} of row {places.argmin() + 1} of the data.")
            return frame.iloc[places]
        if not ours.equals(theirs):
            raise InputError(f"Its column {name!r} differs from the data's, so its rows are others.")
    if len(frame) != len(records.frame):
        raise InputError(f"It has {len(frame):,} rows, but the data has {len(records.frame):,}.")
    return frame


def _same_ids(cells: pd.Series, records: Records) -> str | None:
    """The data's column that has these IDs under another name. A pandas index counts rows, and is no ID."""
    if str(cells.name).startswith(UNNAMED) or not (ids := pd.Index(cell_digests(cells))).is_unique:
        return None
    return next((name for name in records.frame if np.array_equal(np.sort(records.digests(name)), np.sort(ids))), None)


def _by_place(names: list[str], labels: Labels) -> dict[str, str]:
    """Columns that are only numbered stand for the sorted classes, as in scikit-learn, unless the data numbers them."""
    classes = list(labels.options.numbered or labels.classes)
    if not labels.options.numbered and all(re.fullmatch(r"-?\d+", name) for name in classes):
        classes.sort(key=int)
    numbered = [name for name in names if _PREFIX.sub("", name).isdecimal()]
    if [int(_PREFIX.sub("", name)) for name in numbered] != list(range(len(classes))):
        raise InputError(
            f"It needs one column for each of the classes {listing(classes)}, under their names or numbered "
            f"from 0. It has {listing(names)}."
        )
    return dict(zip(numbered, classes, strict=True))


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind not in "iuf":
        cells = pd.to_numeric(as_text(cells).to_pandas().str.replace(",", "."), errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)
