"""Read the training rows: screen the columns, learn the features, and find the rows that belong together."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.evidence import Grouping
from raoloss.checks.likeness import alike_in_matrix, alike_in_table, join_by_keys
from raoloss.checks.screening import screen_columns
from raoloss.classifier import inputs
from raoloss.classifier.reader import Reader
from raoloss.errors import InputError
from raoloss.features.choice import choose_encoders
from raoloss.features.featurizer import Featurizer
from raoloss.features.matrices import Features
from raoloss.progress import Progress, silent


@dataclass(frozen=True, eq=False)
class PreparedRows:
    """The training rows, read."""

    reader: Reader
    features: Features
    grouping: Grouping
    grouped_by: list[str]
    notes: list[str]
    """On the columns that were left out, that give the label away, or that get less than the best encoder."""


def read_rows(
    X: Any,
    labels: np.ndarray,
    classes: np.ndarray,
    *,
    groups: Any = None,
    encoder: str | None = None,
    device: str = "cpu",
    n_jobs: int | None = None,
    progress: Progress = silent,
    **for_screening: Any,
) -> PreparedRows:
    """`groups` has a key for each row, or a column of keys for each kind. The rest go to `screen_columns`."""
    table = inputs.as_table(X)
    has_names = inputs.is_frame(X) and all(isinstance(name, str) for name in table.columns)
    names = list(table.columns) if has_names else None
    keys = inputs.group_keys(groups, table.shape[0])
    if sparse.issparse(table):
        reader = Reader(table.shape[1], names, None, inputs.unit_scale(table))
        return PreparedRows(reader, reader.features(table), _grouping(alike_in_matrix(table), keys), list(keys), [])

    table = table.rename(columns=str)
    screening = screen_columns(table, labels, classes, keys=list(keys), **for_screening)
    schema = screening.schema
    parsed = screening.parsed[[column.name for column in schema.used]]
    alike = alike_in_table(parsed, schema)
    encoders, on_encoders = choose_encoders(encoder, schema, parsed, device, progress)
    options: dict[str, Any] = {"encoders": encoders, "n_jobs": n_jobs, "progress": progress}
    featurizer = Featurizer.fit(schema, parsed, alike=alike, n_classes=len(classes), **options)
    reader = Reader(table.shape[1], names, featurizer, device=device, n_jobs=n_jobs)
    features = reader.features(parsed, progress)
    if not features.dense.shape[1] and not features.sparse.shape[1]:
        raise InputError("There is nothing to learn from: no category or word occurs in more than one row.")
    keys |= {screening.entity: table[screening.entity]} if screening.entity else {}
    return PreparedRows(reader, features, _grouping(alike, keys), list(keys), screening.notes + on_encoders)


def _grouping(alike: np.ndarray, keys: dict[str, pd.Series]) -> Grouping:
    return Grouping(alike, join_by_keys(alike, list(keys.values())))
