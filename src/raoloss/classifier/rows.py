"""Read the training rows: screen the columns, learn the features, and find the rows that belong together."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.evidence import Grouping
from raoloss.cells.names import find_name
from raoloss.classifier import inputs
from raoloss.classifier.copies import copies_in_matrix, copies_in_table, group_rows
from raoloss.classifier.reader import Reader
from raoloss.classifier.screening import Screening, screen_columns
from raoloss.errors import InputError
from raoloss.features.featurizer import Featurizer
from raoloss.features.matrices import Features
from raoloss.features.schema import NoFeaturesError, Schema, infer_schema
from raoloss.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class Rows:
    """The training rows, read."""

    reader: Reader
    features: Features
    grouping: Grouping
    grouped_by: list[str]
    screening: Screening


def read_rows(
    X: Any,
    labels: np.ndarray,
    classes: np.ndarray,
    *,
    label_name: str = "",
    groups: Any = None,
    column_types: Mapping[Any, str] | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoder: str | None = None,
    device: str = "cpu",
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Rows:
    """`groups` has a key for each row, or a column of keys for each kind of group."""
    table = inputs.as_table(X)
    has_names = inputs.is_frame(X) and all(isinstance(name, str) for name in table.columns)
    names = list(table.columns) if has_names else None
    keys = inputs.group_keys(groups, table.shape[0])
    if sparse.issparse(table):
        reader = Reader(table.shape[1], names, None, inputs.unit_scale(table))
        grouping = group_rows(copies_in_matrix(table), list(keys.values()))
        return Rows(reader, reader.features(table), grouping, list(keys), Screening())

    table = table.rename(columns=str)
    schema, screening = choose_columns(
        table, labels, classes, label_name, list(keys), column_types, decimal, date_order
    )
    parsed = schema.parse(table)
    featurizer = Featurizer.fit(
        schema, parsed, encoder=encoder, device=device, n_classes=len(classes), n_jobs=n_jobs, progress=progress
    )
    reader = Reader(table.shape[1], names, featurizer, device=device, n_jobs=n_jobs)
    features = reader.features(parsed, progress)
    if not features.dense.shape[1] and not features.sparse.shape[1]:
        raise InputError("There is nothing to learn from: no category or word occurs in more than one row.")
    keys |= {name: table[name] for name in screening.entities}
    grouping = group_rows(copies_in_table(parsed, featurizer.schema), list(keys.values()))
    return Rows(reader, features, grouping, list(keys), screening)


def choose_columns(
    table: pd.DataFrame,
    labels: np.ndarray,
    classes: np.ndarray,
    label_name: str,
    keys: list[str],
    column_types: Mapping[Any, str] | None,
    decimal: str | None,
    date_order: str | None,
) -> tuple[Schema, Screening]:
    """The use of each column. `keys` name those by which the user groups the rows."""
    types = {find_name(table.columns, name): kind for name, kind in (column_types or {}).items()}
    screening = screen_columns(table, labels, classes, label_name, types, [name for name in keys if name in table])
    types |= dict.fromkeys(screening.left_out, "ignored")
    try:
        schema = infer_schema(table, column_types=types, decimal=decimal, date_order=date_order)
    except NoFeaturesError as error:
        raise NoFeaturesError(" ".join([str(error), *screening.notes])) from None
    columns = (replace(one, reason=screening.left_out.get(one.name, one.reason)) for one in schema.columns)
    return replace(schema, columns=tuple(columns)), screening
