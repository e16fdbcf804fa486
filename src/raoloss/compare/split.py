"""A user's rows and labels as a task, with test rows that nothing is fitted to."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.checks.screening import ColumnWarning, screen_columns
from raoloss.classifier.inputs import as_table, encode_classes, label_column, unit_scale
from raoloss.compare.design import Task
from raoloss.errors import InputError
from raoloss.features.choice import choose_encoders
from raoloss.features.featurizer import Featurizer
from raoloss.labels.codes import MISSING, encode, is_missing
from raoloss.progress import Progress

_TEST_SHARE = 0.2
_FEWEST_ROWS = 20


@dataclass(frozen=True)
class Split:
    task: Task
    classes: list[Any]
    """The training labels' classes, then those that only the test labels have."""
    scored_against: str


def split_rows(
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    column_types: Mapping[Any, str] | None,
    encoder: str | None,
    device: str,
    progress: Progress,
) -> Split:
    """Rows with no label are left out. Without test rows, a fifth of the labelled rows is held out."""
    if (X_test is None) != (y_test is None):
        raise InputError("X_test and y_test go together")
    table = as_table(X)
    classes, labels = encode_classes(label_column(y, table.shape[0]))
    rows = np.flatnonzero(labels != MISSING)
    if len(rows) < _FEWEST_ROWS:
        raise InputError(f"a comparison needs at least {_FEWEST_ROWS} labelled rows, got {len(rows)}")

    if X_test is None:
        shuffled = np.random.default_rng(0).permutation(rows)
        test_rows, rows = np.split(shuffled, [round(_TEST_SHARE * len(rows))])
        test_table, test_labels, names = table, labels[test_rows], classes.tolist()
        against = f"the given labels of {len(test_rows):,} held-out rows, which may be wrong too"
    else:
        test_table = as_table(X_test)
        given = label_column(y_test, test_table.shape[0], "y_test")
        test_rows = np.flatnonzero(~is_missing(given))
        names = list(dict.fromkeys([*classes.tolist(), *given[test_rows].tolist()]))
        test_labels = encode(given[test_rows], names)[1]
        if not (test_labels < len(classes)).any():
            raise InputError(f"no label in y_test is a class of y, such as {names[0]!r}")
        against = f"the labels of {len(test_rows):,} test rows"

    if sparse.issparse(table) or sparse.issparse(test_table):
        if not (sparse.issparse(table) and sparse.issparse(test_table) and table.shape[1] == test_table.shape[1]):
            raise InputError("X and X_test must both be sparse or both dense, with the same columns")
        scale = np.float32(unit_scale(table[rows]))
        inputs = [table[rows] * scale, test_table[test_rows] * scale]
    else:
        # Types are read from whole columns: a running number with gaps no longer looks like one.
        known = np.where(np.isin(np.arange(len(labels)), rows), labels, MISSING)
        schema = screen_columns(table.rename(columns=str), known, classes, column_types=column_types).schema
        parts: list[pd.DataFrame] = [schema.parse(table).iloc[rows], schema.parse(test_table).iloc[test_rows]]
        encoders, notes = choose_encoders(encoder, schema, parts[0], device, progress)
        for note in notes:
            warnings.warn(note, ColumnWarning, stacklevel=3)
        featurizer = Featurizer.fit(schema, parts[0], encoders=encoders, n_classes=len(classes), progress=progress)
        inputs = [featurizer.transform(part, device, progress).matrix() for part in parts]
    return Split(Task(inputs[0], labels[rows], inputs[1], test_labels, len(classes)), names, against)
