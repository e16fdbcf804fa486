"""The rule that tells tags from classes and soft labels."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.labels.annotations import is_soft
from raoloss.labels.codes import to_array


def are_tags(y: Any) -> bool:
    """Lists or sets of names are tags. So is a matrix of 0 and 1, unless it is one-hot, which means classes.

    >>> are_tags([["a"], []]), are_tags([[1, 1], [0, 1]]), are_tags([[1, 0], [0, 1]]), are_tags([[0.5, 0.5], [0, 1]])
    (True, True, False, False)
    """
    if (matrix := tag_matrix(y)) is not None:
        return bool((np.nansum(matrix, axis=1) != 1)[~np.isnan(matrix).all(axis=1)].any())
    lists = list(filter(pd.api.types.is_list_like, _rows(y)))
    return bool(lists) and not is_soft(lists)


def tag_matrix(y: Any) -> np.ndarray | None:
    """`y` as an array, if it has two columns or more of nothing but 0, 1 and NaN."""
    if len(rows := _rows(y)):
        if not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) for row in rows):
            return None
        y = np.array(rows)
    elif len(getattr(y, "shape", ())) != 2:
        return None
    matrix = y.toarray() if sparse.issparse(y) else to_array(y)
    if matrix.ndim != 2 or matrix.shape[1] < 2 or not np.isin(matrix[~pd.isna(matrix)], (0, 1)).all():
        return None
    return np.where(pd.isna(matrix), np.nan, matrix).astype(float) if matrix.dtype == object else matrix


def _rows(y: Any) -> list:
    """Of a list or a column of objects, and otherwise none."""
    if hasattr(y, "to_list") and not isinstance(y, pd.Series):  # as polars has it
        return y.to_list()
    is_column = getattr(y, "ndim", 0) == 1 and getattr(getattr(y, "dtype", None), "kind", "") == "O"
    return list(y) if is_column or isinstance(y, list | tuple) else []
