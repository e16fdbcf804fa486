"""Faults of the rows themselves: outliers and junk, near duplicates, and test rows that are in training too."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from raoloss.cells.text import as_text, matches
from raoloss.cells.vectors import unpacked_vectors
from raoloss.classifier.inputs import as_table, is_frame, is_one_column, plain
from raoloss.errors import InputError
from raoloss.features.choice import choose_encoders
from raoloss.features.kinds import LIKE_AN_ID
from raoloss.features.schema import Schema, infer_schema
from raoloss.insight.columns import indicator
from raoloss.insight.contents import MOST_CELLS, Contents, projected
from raoloss.insight.duplicates import identities, pairs
from raoloss.insight.outliers import outlier_scores
from raoloss.progress import silent

_SPARSE_SKETCH = 512
_PICTURE = r"(?i)\.(jpe?g|png|webp|avif|bmp|gif|tiff?)$"


class Issues:
    """The rows of `contents` after the first `n_own` are test rows. Rows are positions."""

    def __init__(self, contents: Contents, n_own: int) -> None:
        self._contents, (self._digests, information) = contents, identities(contents)
        later, earlier = pairs(contents, self._digests, information, n_own).T
        is_own = later < n_own
        groups = connected_components(indicator(later[is_own], earlier[is_own], n_own, n_own), directed=False)[1]
        self.first = np.unique(groups, return_index=True)[1][groups]
        """For each row, the first of its group of near duplicates, which may be itself."""
        copies, surest = np.unique(later[~is_own], return_index=True)
        self.copies, self.originals = copies - n_own, earlier[~is_own][surest]
        """The test rows that repeat a row, and those rows."""

    @cached_property
    def outlier_score(self) -> np.ndarray:
        return outlier_scores(self._contents, self._digests, len(self.first))

    @property
    def outliers(self) -> np.ndarray:
        """The worst first."""
        return np.argsort(-self.outlier_score, kind="stable")[: np.sum(self.outlier_score > 1)]

    @property
    def groups(self) -> list[np.ndarray]:
        """Of near duplicates, the largest first."""
        rows = np.flatnonzero(np.bincount(self.first)[self.first] > 1)
        return sorted(
            (rows[some] for some in pd.Series(rows).groupby(self.first[rows]).indices.values()), key=len, reverse=True
        )


def contents_of(parsed: pd.DataFrame, schema: Schema, images: np.ndarray | None = None) -> Contents:
    """`parsed` is what `schema.parse` gave, and `images` has the embeddings of any columns of images."""
    used = [column for column in schema.used if column.reason != LIKE_AN_ID] or list(schema.used)
    blocks = [unpacked_vectors(parsed[column.name], column.width) for column in used if column.kind == "vector"]
    if len(numbers := [column.name for column in used if column.kind == "number"]) > MOST_CELLS:
        blocks, used = [*blocks, parsed[numbers].to_numpy(np.float32)], [one for one in used if one.kind != "number"]
    columns = {one.name: (one.kind, parsed[one.name]) for one in used if one.kind not in ("image", "vector")}
    blocks.append(np.zeros((len(parsed), 0)) if images is None else images)
    return Contents(columns, np.nan_to_num(np.hstack(blocks, dtype=np.float32), copy=False, posinf=0, neginf=0))


def find_issues(X: Any, test: Any = None, *, column_types: Mapping[Any, str] | None = None) -> pd.DataFrame:
    """List outliers and junk, near duplicates, and the rows that the test set has too. It changes nothing.

    Rows are near duplicates if they differ in one word or one cell, or lie far closer together than their neighbours.
    Texts, images and vectors stand for their rows, so that a copy with another date or ID is found too.

    Args:
        X: The rows without their labels: a frame, a list of texts or of images' paths, or an array of shape
            (rows, ...), such as embeddings or pixels.
        test: Further rows in the same form.
        column_types: The type of any column, as for the classifier. Among other columns, one of paths needs "image".

    Returns:
        A frame on the index of `X`. `outlier_score` is 0 for a usual row, and over 1 for an `outlier`.
            `near_duplicate_of` has the index of the first row of a row's group, and is empty for that first row and for
            rows in no group. `in_test` marks the rows of which `test` has a copy or a near copy. To mark the test
            rows, call `find_issues(test, X)`.

    Raises:
        InputError: If no column can be read, or `test` lacks a column of `X`.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(200, 8))
        >>> X[7] *= 20
        >>> X[9] = X[3] + 0.001
        >>> issues = find_issues(X, test=X[50:52])
        >>> issues["outlier_score"].idxmax(), issues.loc[9, "near_duplicate_of"], issues["in_test"].sum().item()
        (7, 3, 2)
    """
    parts = [_rows(X, "X"), *([] if test is None else [_rows(test, "test")])]
    n_rows = np.shape(parts[0])[0] if hasattr(parts[0], "shape") else len(parts[0])
    issues, rows = Issues(_read(parts, column_types), n_rows), np.arange(n_rows)
    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else pd.RangeIndex(n_rows)
    names = np.where(issues.first == rows, None, index.to_flat_index().to_numpy(object)[issues.first])
    columns = {"outlier_score": issues.outlier_score, "outlier": issues.outlier_score > 1}
    columns["near_duplicate_of"] = pd.Series(names, dtype=object)
    columns["in_test"] = np.isin(issues.first, issues.first[issues.originals])
    return pd.DataFrame(columns).set_axis(index)


def _rows(X: Any, name: str) -> Any:
    if is_one_column(X := plain(X)):
        return X
    rows = X if is_frame(X) or sparse.issparse(X) else np.asarray(X)
    if not rows.shape or not rows.shape[0]:
        raise InputError(f"{name} has no rows. It must be a frame, a list of texts or of paths, or an array")
    return rows.reshape(len(rows), -1) if isinstance(rows, np.ndarray) else rows


def _read(parts: list[Any], column_types: Mapping[Any, str] | None) -> Contents:
    """The rows of all `parts` together. A wide matrix is taken as it is, since a table would be twice its size."""
    widths = [np.shape(one)[1:] if hasattr(one, "shape") else () for one in parts]
    if not is_frame(parts[0]) and widths[-1] != widths[0]:
        raise InputError(f"A row of X has the shape {widths[0]}, but one of test has {widths[-1]}")
    if not is_frame(parts[0]) and widths[0] > (MOST_CELLS,):
        dense = [projected(one, _SPARSE_SKETCH) if sparse.issparse(one) else one for one in parts]
        matrix = np.concatenate(dense, dtype=np.float32) if dense[1:] else np.asarray(dense[0], np.float32)
        return Contents({}, matrix if np.isfinite(matrix.sum()) else np.nan_to_num(matrix, posinf=0, neginf=0))
    tables = [as_table(one).rename(columns=str) for one in parts]
    if column_types is None and tables[0].shape[1] == 1 and matches(as_text(tables[0].iloc[:, 0]), _PICTURE).all():
        column_types = {tables[0].columns[0]: "image"}
    schema = infer_schema(tables[0], column_types=column_types)
    parsed = pd.concat([schema.parse(table) for table in tables], ignore_index=True)
    pictures = Schema(tuple(column for column in schema.used if column.kind == "image"))
    encoders = choose_encoders("auto", pictures, parsed, "cpu", silent)[0]
    images = [encoder.embed_images(parsed[name].fillna("")) for name, encoder in encoders.items()]
    return contents_of(parsed, schema, np.hstack(images) if images else None)
