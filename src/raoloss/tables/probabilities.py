"""Read another model's probabilities: a row for each row of the data, and a column for each class."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from raoloss.cells.names import listing, name_key
from raoloss.cells.text import as_text
from raoloss.errors import InputError
from raoloss.tables.file import UNNAMED, ReadOptions
from raoloss.tables.labels import Labels
from raoloss.tables.reading import read_table
from raoloss.tables.records import Records, cell_digests

_PREFIX = re.compile(r"(?i)^(probability|proba|prob|pred|score|class|p)[ _.:-]+")


def read_probabilities(path: str, labels: Labels, records: Records) -> tuple[list[str], np.ndarray]:
    """The classes of the columns, and the probabilities in the order of the data's rows."""
    frame = _frame(path, len(records.frame))
    named = {name: labels.find(name) or labels.find(_PREFIX.sub("", name)) for name in frame}
    columns = {name: label for name, label in named.items() if label}
    keys = [name for name in frame if name not in columns and records.find(name)]
    frame = _in_order(frame, keys, records, path)
    spare = [name for name in frame if name not in (*columns, *keys) and not name.startswith(UNNAMED)]
    spare = [name for name in spare if name_key(name) not in (name_key(labels.values.name), "row", "index")]
    if sorted(columns.values()) != sorted(labels.classes):
        columns = _by_place([name for name in frame if name in (*columns, *spare)], labels, path)
    matrix = _numbers(frame[list(columns)])
    if matrix.sum(axis=1).min() < 0.98:  # the model may know classes that no row has
        extra = [name for name in spare if name not in columns and _is_probability(_numbers(frame[[name]]))]
        if np.allclose(matrix.sum(axis=1) + _numbers(frame[extra]).sum(axis=1), 1, atol=0.02):
            columns |= {name: _PREFIX.sub("", name) for name in extra}
            matrix = _numbers(frame[list(columns)])
    if len(unsound := np.flatnonzero(~(np.abs(matrix.sum(axis=1) - 1) < 0.02) | (matrix < 0).any(axis=1))):
        raise InputError(
            f"{path}: The probabilities for row {unsound[0] + 1} of the data are not numbers from 0 to 1 that sum "
            "to 1. Apply softmax to logits."
        )
    return list(columns.values()), matrix


def _frame(path: str, n_rows: int) -> pd.DataFrame:
    if Path(path).suffix.lower() == ".npy":
        try:
            return pd.DataFrame(np.load(path, allow_pickle=False)).rename(columns=lambda place: f"#{place}")
        except (ValueError, EOFError) as error:
            raise InputError(f"{path}: This is no array of rows by classes ({error}).") from None
    unnamed = read_table(path, ReadOptions(header=False)) if _starts_with_fractions(path) else None
    if unnamed is not None and len(unnamed) == n_rows:
        return unnamed.rename(columns=lambda place: f"#{int(place) - 1}")
    return read_table(path, ReadOptions(header=True))


def _starts_with_fractions(path: str) -> bool:
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return bool(re.fullmatch(rb"[-+\d.eE,;\s]+", stream.readline(1 << 20)))


def _in_order(frame: pd.DataFrame, keys: list[str], records: Records, path: str) -> pd.DataFrame:
    """By a column that it shares with the data, if that tells the rows apart."""
    for name in sorted(keys, key=lambda name: records.find(name) != records.id_column):
        ours, theirs = pd.Index(records.digests(str(records.find(name)))), pd.Index(cell_digests(frame[name]))
        if ours.is_unique and theirs.is_unique:
            if ((places := theirs.get_indexer(ours)) < 0).any():
                raise InputError(f"{path}: It lacks the {name!r} of row {places.argmin() + 1} of the data.")
            return frame.iloc[places]
        if not ours.equals(theirs):
            raise InputError(f"{path}: Its column {name!r} differs from the data's, so its rows are others.")
    if len(frame) != len(records.frame):
        raise InputError(f"{path}: It has {len(frame):,} rows, but the data has {len(records.frame):,}.")
    return frame


def _by_place(names: list[str], labels: Labels, path: str) -> dict[str, str]:
    """Columns that are only numbered stand for the sorted classes, as in scikit-learn, unless the data numbers them."""
    classes = list(labels.options.numbered or labels.classes)
    if not labels.options.numbered and all(re.fullmatch(r"-?\d+", name) for name in classes):
        classes.sort(key=int)
    numbers = [_PREFIX.sub("", name).lstrip("#") for name in names]
    if numbers == list(map(str, range(len(names)))):
        if len(names) == len(classes):
            return dict(zip(names, classes, strict=True))
        if set(classes) <= set(numbers):
            return dict(zip(names, numbers, strict=True))
    raise InputError(
        f"{path}: It needs one column for each of the classes {listing(classes)}, and has {listing(names)}."
    )


def _numbers(frame: pd.DataFrame) -> np.ndarray:
    matrix = np.empty(frame.shape, np.float32)
    for place, (_, cells) in enumerate(frame.items()):
        if cells.dtype.kind not in "iuf":
            cells = pd.to_numeric(as_text(cells).to_pandas().str.replace(",", "."), errors="coerce")
        matrix[:, place] = cells.to_numpy(np.float32, na_value=np.nan)
    return matrix


def _is_probability(values: np.ndarray) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())
