"""Labels from several annotators, and soft labels, as `fit` and `audit_labels` take them."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, encode, is_missing, to_array
from raoloss.labels.spelling import likely_mark
from raoloss.labels.votes import Votes

UNNAMED = "(unnamed)"
_COLUMNS = ("row", "annotator", "label")
_LEAST_SHARE = 0.005  # of a row's largest share; smaller ones would cost memory and change nothing
_SUM_TOLERANCE = 0.05


class Annotations:
    """Any number of answers for each row, each with the annotator who gave it. Pass it in place of the labels.

    Args:
        frame: A pandas or Polars frame with one line for each answer, and the columns `row` (a position in `X`),
            `annotator` and `label`. Lines with an empty label are skipped, and a row may have no answer at all.
            An annotator who answered a row several times has one vote on it, which those answers share.

    Attributes:
        labels: The label of each answer, of shape (answers,).

    Raises:
        InputError: If a column is missing, or `row` holds anything but positions.

    Examples:
        >>> Annotations(pd.DataFrame({"row": [0, 0, 2], "annotator": ["ann", "bo", "bo"], "label": ["a", "b", "a"]}))
        Annotations(3 answers for 2 rows from 2 annotators)
    """

    def __init__(self, frame: Any) -> None:
        frame = _as_frame(frame)
        if missing := [name for name in _COLUMNS if name not in frame]:
            raise InputError(
                f"Annotations needs the columns row, annotator and label, and {missing[0]!r} is missing. For a "
                "column for each annotator, use Annotations.from_wide."
            )
        labels = to_array(frame["label"])
        answered = ~is_missing(labels)
        self._rows, self.labels = _positions(frame["row"][answered]), labels[answered]
        self._annotators = to_array(frame["annotator"])[answered]
        self._names = getattr(frame["annotator"].dtype, "categories", None)  # their order, if they have one
        self._weights: np.ndarray | None = None  # of soft labels only
        self._n_rows: int | None = None
        self._declared: np.ndarray | None = None
        self.index: pd.Index | None = None

    @classmethod
    def from_wide(cls, frame: Any, missing: Any = None) -> "Annotations":
        """Read a table that has a column for each annotator.

        Args:
            frame: A frame or an array of shape (rows, annotators), in the order of `X`. A cell is empty (None, NaN
                or "") where that annotator did not answer.
            missing: Another mark for no answer, such as −1, or a list of them. By default, a class that looks like
                such a mark draws a warning. An empty list says that there is none.

        Returns:
            The annotations. Each annotator has the name of their column.

        Examples:
            >>> Annotations.from_wide(pd.DataFrame({"ann": ["a", None], "bo": ["b", "a"]}))
            Annotations(3 answers for 2 rows from 2 annotators)
        """
        table = _as_frame(frame)
        if table.columns.has_duplicates or not table.shape[1]:
            raise InputError("from_wide needs one column for each annotator, each with its own name")
        columns = [to_array(cells) for _, cells in table.items()]
        marks = [] if missing is None else missing if pd.api.types.is_list_like(missing) else [missing]
        marks = [*marks, *map(str, marks)]  # a file that was read as text has "-1"
        rows = [np.flatnonzero(~is_missing(cells) & ~pd.Series(cells).isin(marks)) for cells in columns]
        # A gap turns a column of whole numbers into floats.
        labels = [pd.Series(cells[some]).convert_dtypes() for cells, some in zip(columns, rows, strict=True)]
        codes, names = np.repeat(range(len(rows)), list(map(len, rows))), table.columns.to_flat_index()
        label = pd.concat([some for some in labels if len(some)] or labels, ignore_index=True)
        annotator = pd.Categorical.from_codes(codes, names)
        annotations = cls({"row": np.concatenate(rows), "annotator": annotator, "label": label})
        annotations._n_rows, annotations.index = len(table), index_of(frame)
        if missing is None and (mark := likely_mark(annotations.classes.tolist())):
            warnings.warn(
                f"{mark!r} was taken for a class. If it means no answer, pass missing={mark!r}.", stacklevel=2
            )
        return annotations

    @classmethod
    def from_shares(cls, shares: Any, classes: Sequence[Any] | np.ndarray | None = None) -> "Annotations":
        """Read soft labels. `fit` and `audit_labels` call this themselves when they get a matrix of shares.

        Args:
            shares: A frame or an array of shape (rows, classes). Each row holds probabilities or vote shares that
                sum to 1, or else whole numbers of votes. A row of zeros or NaN has no label.
            classes: The class of each column. By default, a frame's column names, or else 0, 1, 2 and so on.

        Returns:
            Annotations that name no annotators.

        Examples:
            >>> Annotations.from_shares([[0.8, 0.2], [0.0, 1.0]], ["cat", "dog"])
            Annotations(soft labels for 2 rows)
        """
        table = _as_frame(shares)
        names = to_array(list(table.columns) if classes is None else classes)
        if len(names) != table.shape[1] or len(pd.unique(names)) != len(names):
            raise InputError(f"Soft labels with {table.shape[1]} columns need as many distinct classes")
        counts = _shares(table)
        rows, columns = np.nonzero(counts > _LEAST_SHARE * counts.max(axis=1, keepdims=True))
        annotations = cls({"row": rows, "annotator": 0, "label": names[columns]})
        annotations._weights, annotations._declared = counts[rows, columns], names
        annotations._n_rows, annotations.index = len(table), index_of(shares)
        return annotations

    @property
    def classes(self) -> np.ndarray:
        """The sorted classes, of shape (classes,). Soft labels have one for each column, even if no row uses it."""
        return encode(self.labels if self._declared is None else self._declared)[0]

    @property
    def n_rows(self) -> int:
        """The number of rows that these are for, as far as they show it."""
        return int(self._rows.max(initial=-1)) + 1 if self._n_rows is None else self._n_rows

    def votes(self, classes: np.ndarray, n_rows: int) -> Votes:
        """The answers as numbers, for data of `n_rows`. The labels are numbered by their order in `classes`."""
        if self._n_rows is not None and self._n_rows != n_rows:
            raise InputError(f"The labels are for {self._n_rows:,} rows, but the data has {n_rows:,}")
        if self.n_rows > n_rows:
            raise InputError(
                f"The annotations name row {self.n_rows - 1:,}, but the data has {n_rows:,} rows. `row` is a position, "
                "counted from 0."
            )
        labels = encode(self.labels, classes)[1]
        if self._weights is not None:
            rows, nobody = self._rows.astype(np.int32), np.zeros(len(labels), np.int32)
            return Votes(rows, nobody, labels.astype(np.int32), self._weights, None, n_rows)
        names, annotators = encode(self._annotators, self._names)
        if (unnamed := annotators == MISSING).any():
            names, annotators = np.array([*names, UNNAMED], dtype=object), np.where(unnamed, len(names), annotators)
        return Votes.of(self._rows, annotators, labels, names, n_rows)

    def __repr__(self) -> str:
        rows = len(pd.unique(self._rows))
        if self._weights is not None:
            return f"Annotations(soft labels for {rows} rows)"
        annotators = len(pd.unique(self._annotators))
        return f"Annotations({len(self._rows)} answers for {rows} rows from {annotators} annotators)"


def index_of(*inputs: Any) -> pd.Index | None:
    """The pandas index of the first of `inputs` that has one."""
    return next((one.index for one in inputs if isinstance(getattr(one, "index", None), pd.Index)), None)


def is_soft(labels: Any) -> bool:
    """Whether `labels` are a matrix of shares. One with only 0 and 1 is not: it may be a multi-label matrix."""
    if isinstance(labels, list | tuple):
        if not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(labels[0]) for row in labels):
            return False
    elif len(getattr(labels, "shape", ())) != 2:
        return False
    matrix = _numbers(labels)
    return matrix is not None and matrix.ndim == 2 and matrix.shape[1] > 1 and bool(((matrix > 0) & (matrix < 1)).any())


def _as_frame(table: Any) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        return table
    if hasattr(table, "to_pandas"):
        return table.to_pandas()
    if not isinstance(table, dict | list | tuple) and np.ndim(table := to_array(table)) != 2:
        raise InputError(f"Annotations are made from a table, got shape {np.shape(table)}")
    return pd.DataFrame(table)


def _positions(rows: pd.Series) -> np.ndarray:
    values = _numbers(rows.to_frame(), np.float64) if rows.dtype.kind != "b" else None
    if values is None or not ((values >= 0) & (values < 2**31) & (values == np.floor(values))).all():
        raise InputError(
            "The column 'row' must hold positions in X, counted from 0. To turn IDs into positions, use "
            "pd.Index(ids_of_X).get_indexer(ids), and drop the answers for which that gives -1."
        )
    return values[:, 0].astype(np.intp)


def _numbers(table: Any, dtype: type = np.float32) -> np.ndarray | None:
    try:
        if isinstance(table, pd.DataFrame):
            return table.to_numpy(dtype, na_value=np.nan)
        return to_array(table).astype(dtype, copy=False)
    except (TypeError, ValueError):
        return None


def _shares(table: pd.DataFrame) -> np.ndarray:
    """(rows, classes): shares, or whole numbers of votes."""
    matrix = _numbers(table)
    if matrix is None or (matrix < 0).any() or np.isinf(matrix).any():
        raise InputError(
            "Soft labels must be numbers that are not negative, with a column for each class. For a column for each "
            "annotator, use Annotations.from_wide."
        )
    matrix = np.nan_to_num(matrix)
    if (matrix == np.floor(matrix)).all():
        return matrix
    sums = matrix.sum(axis=1)
    if (unsound := (np.abs(sums - 1) > _SUM_TOLERANCE) & (sums > 0)).any():
        raise InputError(
            f"Soft labels must sum to 1 in every row, or be whole numbers of votes, but row {unsound.argmax()} sums "
            f"to {sums[unsound.argmax()]:.3g}"
        )
    return matrix
