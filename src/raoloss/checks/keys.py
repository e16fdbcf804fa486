"""Tell keys from real features by their cells and the labels, and never by their names."""

import numpy as np
import pandas as pd

from raoloss.checks.association import decides, informs, misses_by_lookup, misses_by_order
from raoloss.features.kinds import LIKE_AN_ID, Column

_MOST_IDS = 3
_FEWEST_ENTITIES, _MOST_ROWS_PER_ENTITY = 30, 10
_NEAR_COPIES = 0.1  # the share of the measurements' variance that is left within a key's rows
_MOST_MEASUREMENTS = 50


def find_ids(table: pd.DataFrame, columns: list[Column], labels: np.ndarray) -> list[str]:
    """The numbers of parsed `table` that look like IDs, and would not help on new rows."""
    suspects = [one.name for one in columns if one.reason.startswith(LIKE_AN_ID)]
    if len(suspects) > _MOST_IDS:  # then that is how this table's measurements look, and each may be weak alone
        return []
    features = [one.name for one in columns if one.kind in ("number", "category")][:_MOST_MEASUREMENTS]
    return [
        name
        for name in suspects
        # If its order gives every label, the rows were numbered class by class and shuffled later.
        if not misses_by_order(table[name].to_numpy(), labels)
        or not informs(table[name], labels, [table[other] for other in features if other != name])
    ]


def find_entity(table: pd.DataFrame, columns: list[Column], rows: np.ndarray, labels: np.ndarray) -> Column | None:
    """A column by which a model could look a label up, since that was given once for each customer or subject.

    `table` has all the parsed rows. Those at `rows` are tested, and `labels` has their classes.
    """
    sample = table.iloc[rows]
    measurements = sample[[one.name for one in columns if one.kind == "number"][:_MOST_MEASUREMENTS]]
    found = []
    for column in columns:
        if column.kind not in ("number", "category", "text") or not _gives_label(sample[column.name], labels):
            continue
        key, size = sample[column.name], len(table) / table[column.name].nunique()
        if size < 1.5 or len(table) / size < max(_FEWEST_ENTITIES, 2 * len(np.unique(labels))):
            continue
        is_one_label = pd.Series(labels, key.index).groupby(key).nunique().max() == 1
        others = measurements.drop(columns=column.name, errors="ignore")
        if (is_one_label and size < _MOST_ROWS_PER_ENTITY) or _are_near_copies(key, others):
            found.append((is_code(column, table[column.name]), size, column))
    return max(found, key=lambda entry: entry[:2])[2] if found else None


def is_code(column: Column, cells: pd.Series) -> bool:
    """Whether a key's values are categories or were counted off. Others, such as an income, may help on new keys."""
    return column.kind == "category" or (column.kind == "number" and cells.max() - cells.min() < 2 * cells.nunique())


def _gives_label(key: pd.Series, labels: np.ndarray) -> bool:
    """Whether rows with one value have one label. Numbers must be whole, and their order must not give it."""
    values, is_first = key.to_numpy(), ~key.duplicated().to_numpy()
    if is_first.all() or (values.dtype.kind == "f" and np.any(values % 1 > 0)):
        return False
    if values.dtype.kind == "f" and decides(misses_by_order(values[is_first], labels[is_first]), labels[is_first]):
        return False
    repeats = (key.duplicated(keep=False) & key.notna()).to_numpy()
    return bool(repeats.any()) and decides(misses_by_lookup(key[repeats], labels[repeats]), labels[repeats])


def _are_near_copies(key: pd.Series, measurements: pd.DataFrame) -> bool:
    """Whether most measurements hardly vary among the rows that share a key."""
    measurements = measurements.loc[:, measurements.nunique() > 5]
    within = measurements.groupby(key).var().mean() / measurements.var()
    return bool(len(within) > 1 and within.median() < _NEAR_COPIES)
