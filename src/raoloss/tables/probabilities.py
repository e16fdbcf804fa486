"""Read another model's predictions: a row for each row of the data, and a column for each class or tag."""

import re
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import listing, match_name
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables.file import UNNAMED, ReadOptions
from raoloss.tables.identity.records import Records, cell_digests
from raoloss.tables.labels.column import Labels
from raoloss.tables.reading import read_table

_PREFIX = re.compile(r"(?i)^(probability|proba|prob|pred|score|class|p)[ _.:-]+")
_PREDICTED = ("prediction", "predicted", "predicted_label", "pred", "y_pred")


def read_probabilities(path: str, labels: Labels, records: Records) -> tuple[list[str], np.ndarray]:
    """The classes of the columns, and the probabilities in the order of the data's rows."""
    return _probabilities(_read(path), labels, records, path)


def read_predictions(path: str, labels: Labels, records: Records) -> tuple[list[str], np.ndarray]:
    """Like `read_probabilities`, but the file may have predicted labels instead. Those count as fairly sure."""
    frame = _read(path)
    own = [name for name in frame if not (records.find(name) or name.startswith(UNNAMED))]
    name = own[0] if len(own) == 1 else next(filter(None, (match_name(own, one) for one in _PREDICTED)), None)
    if name is None or not labels.classes:
        return _probabilities(frame, labels, records, path)
    frame = _in_order(frame, [name], records, path)
    codes, texts = pd.factorize(labels.texts_of(frame[name]))
    named = [labels.names_in(text) for text in texts]
    is_foreign = np.array([not set(some) <= labels.classes.keys() for some in named])[codes]
    if "" in texts or is_foreign.mean() > 0.5:
        raise InputError(
            f"{path}: Its column {name!r} must have a label for every row, such as {listing(labels.classes, 'or')}. "
            "Probabilities need a column for each of those."
        )
    names = list(dict.fromkeys(chain(labels.classes, *named)))
    return names, (0.9 * np.array([np.isin(names, some) for some in named]) + 0.1 / len(names))[codes]


def _read(path: str) -> pd.DataFrame:
    if Path(path).suffix.lower() == ".npy":
        return _array(path)
    return read_table(path, ReadOptions(header=True), expect=_PREDICTED)  # pandas leaves its index unnamed


def _probabilities(frame: pd.DataFrame, labels: Labels, records: Records, path: str) -> tuple[list[str], np.ndarray]:
    columns = {name: found for name in frame if (found := _class_named(name, labels))}
    if not labels.classes:
        columns = {_only_prediction(frame, records, path): "prediction"}
    elif Path(path).suffix.lower() == ".npy" or sorted(columns.values()) != sorted(labels.classes):
        columns = _by_place(list(frame), labels, path)
    frame = _in_order(frame, list(columns), records, path)
    return list(columns.values()), np.column_stack([_numbers(frame[name]) for name in columns])


def _class_named(name: str, labels: Labels) -> str | None:
    found = (labels.find(text) for text in (name, _PREFIX.sub("", name)))
    return next((text for text in found if text in labels.classes), None)


def _only_prediction(frame: pd.DataFrame, records: Records, path: str) -> str:
    names = [name for name in frame if not records.find(name)]
    if (name := match_name(names, "prediction")) or len(names) == 1:
        return name or names[0]
    raise InputError(f"{path}: It needs one column of predicted numbers, named 'prediction'. It has {listing(frame)}.")


def _array(path: str) -> pd.DataFrame:
    try:
        return pd.DataFrame(np.load(path, allow_pickle=False)).rename(columns=str)
    except (ValueError, EOFError) as error:
        raise InputError(f"{path}: This is no array of rows by classes ({error}).") from None


def _in_order(frame: pd.DataFrame, predicted: list[str], records: Records, path: str) -> pd.DataFrame:
    """By a column that it shares with the data, if that tells the rows apart, and else by `raoloss predict`'s `row`."""
    if "row" in frame and not records.find("row"):
        frame = frame.iloc[np.argsort(_numbers(frame["row"]), kind="stable")].drop(columns="row")
    shared = {name: records.find(name) or _same_ids(frame[name], records) for name in frame if name not in predicted}
    for name in sorted(filter(shared.get, shared), key=lambda name: shared[name] != records.id_column):
        ours, theirs = pd.Index(records.digests(str(shared[name]))), pd.Index(cell_digests(frame[name]))
        if ours.is_unique and theirs.is_unique:
            if ((places := theirs.get_indexer(ours)) < 0).any():
                raise InputError(f"{path}: It lacks the {name!r} of row {places.argmin() + 1} of the data.")
            return frame.iloc[places]
        if not ours.equals(theirs):
            raise InputError(f"{path}: Its column {name!r} differs from the data's, so its rows are others.")
    if len(frame) != len(records.frame):
        raise InputError(f"{path}: It has {len(frame):,} rows, but the data has {len(records.frame):,}.")
    return frame


def _same_ids(cells: pd.Series, records: Records) -> str | None:
    """The data's column that has these IDs under another name. A pandas index counts rows, and is no ID."""
    if str(cells.name).startswith(UNNAMED) or not (ids := pd.Index(cell_digests(cells))).is_unique:
        return None
    return next((name for name in records.frame if np.array_equal(np.sort(records.digests(name)), np.sort(ids))), None)


def _by_place(names: list[str], labels: Labels, path: str) -> dict[str, str]:
    """Columns that are only numbered stand for the sorted classes, as in scikit-learn, unless the data numbers them."""
    classes = list(labels.options.numbered or labels.classes)
    if not labels.options.numbered and all(re.fullmatch(r"-?\d+", name) for name in classes):
        classes.sort(key=int)
    numbered = [name for name in names if _PREFIX.sub("", name).isdecimal()]
    if [int(_PREFIX.sub("", name)) for name in numbered] != list(range(len(classes))):
        raise InputError(
            f"{path}: It needs one column for each of the classes {listing(classes)}, under their names or numbered "
            f"from 0. It has {listing(names)}."
        )
    return dict(zip(numbered, classes, strict=True))


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind not in "iuf":
        cells = pd.to_numeric(as_text(cells).to_pandas().str.replace(",", "."), errors="coerce")
    return cells.to_numpy(float, na_value=np.nan)
