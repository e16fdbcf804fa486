"""Tags as a kind of label, in the forms that they come in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.findings import Grouping
from raoloss.audit.target import Target
from raoloss.errors import InputError
from raoloss.labels.codes import is_missing
from raoloss.labels.tag_forms import tag_matrix
from raoloss.labels.texts import tags_of, tags_text
from raoloss.tags.findings import TagEvidence
from raoloss.tags.noise import expected_tags, flip_chances

_BY_NAME = "list", "set"
_NAME_TYPES = str, int, np.integer, type(None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Tags(Target):
    kind: ClassVar[str] = "tags"
    widget: ClassVar[str] = "tags"
    evidence_type = "raoloss.tags.findings:TagEvidence"
    threshold: float = 0.5
    """A tag is predicted if its probability is higher."""
    form: str = "array"
    """How `fit` was given them: a "list" or "set" a row, or else an "array", "sparse" matrix or "frame" of `dtype`."""
    dtype: str = "int64"

    @classmethod
    def of(cls, y: Any) -> "Tags":
        """With the form of `y`, and a matrix's names."""
        if (matrix := tag_matrix(y)) is None:
            form = "set" if any(isinstance(row, set | frozenset) for row in y) else "list"
            return cls(form=form)
        form = "sparse" if sparse.issparse(y) else "frame" if hasattr(y, "columns") else "array"
        names = tuple(getattr(y, "columns", range(matrix.shape[1])))
        if len(set(names)) < len(names):
            raise InputError("More than one column of tags has the same name.")
        return cls(names=names, form=form, dtype=matrix.dtype.name)

    def including(self, values: Iterable[tuple | None]) -> "Tags":
        """With the other tags that the values have, after its own."""
        return replace(self, names=(*self.names, *_value(set().union(*filter(None, values)) - set(self.names))))

    def values(self, labels: Any) -> np.ndarray:
        """A matrix has a column for each of the names. Any other label is a list or set of names, or one name."""
        matrix, is_table = tag_matrix(labels), len(getattr(labels, "shape", ())) == 2
        if matrix is None or not (is_table or (matrix.shape[1] == len(self.names) and not self._are_names(labels))):
            if hasattr(labels, "columns") or sparse.issparse(labels):
                raise InputError("A matrix of tags holds only 0 and 1.")
            return np.fromiter(map(_typed, labels), object)
        columns = list(getattr(labels, "columns", self.names))
        if len(columns) != matrix.shape[1]:
            raise InputError(f"A matrix of tags needs a column for each of the {len(columns)}, got {matrix.shape[1]}")
        gaps = pd.isna(matrix)
        if (partly := gaps.any(axis=1) & ~gaps.all(axis=1)).any():
            raise InputError(f"A row of tags is 0 and 1, or NaN throughout for no label, unlike row {partly.argmax()}.")
        values = Tags(names=columns).sets(matrix == 1)
        values[gaps[:, 0]] = None
        return values

    def _are_names(self, rows: Iterable) -> bool:
        """Of rows of 0 and 1: if tags were given by such names, or are written as the audit writes those two."""
        is_own = self.form in _BY_NAME or all(isinstance(row, tuple) and row == (0, 1) for row in rows)
        return is_own and bool({0, 1} & {*self.names})

    def parse(self, text: str) -> tuple:
        names = {str(name): name for name in self.names}
        return _value(names.get(tag, tag) for tag in tags_of(text))

    def format(self, value: Any) -> str:
        return tags_text(value)

    def agrees(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.asarray(a == b, bool)

    def marks(self, values: np.ndarray) -> np.ndarray:
        """A mask (rows, tags). A tag that is not among the names is left out."""
        tags = pd.Series(values, dtype=object).explode()
        columns = pd.Index(self.names, dtype=object).get_indexer(pd.Index(tags, dtype=object))
        marks = np.zeros((len(values), len(self.names)), bool)
        marks[tags.index[columns >= 0], columns[columns >= 0]] = True
        return marks

    def sets(self, marks: np.ndarray) -> np.ndarray:
        """The reverse of `marks`."""
        names = _value(self.names)
        rows = marks[:, list(map(list(self.names).index, names))].tolist()
        return np.fromiter((tuple(compress(names, row)) for row in rows), object, len(marks))

    def weigh(self, given: np.ndarray, predictions: np.ndarray, grouping: Grouping, known: Any = True) -> TagEvidence:
        """`known` (rows, tags) is False where a row's label says nothing of a tag."""
        marks = self.marks(given)
        known = np.broadcast_to(known & ~is_missing(given)[:, None], marks.shape).copy()
        expected, signal = expected_tags(marks, known, predictions := predictions.astype(np.float32))
        flipped = (signal * flip_chances(marks, known, expected)).astype(np.float32)
        arrays = marks, known, predictions, expected.astype(np.float32), flipped
        return TagEvidence(*arrays, target=self, given=given, signal=signal, grouping=grouping)

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return self.sets(predictions > self.threshold)

    def surprise(self, given: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return np.square(self.marks(given) - predictions).mean(axis=1)

    def in_form(self, predictions: np.ndarray, index: pd.Index | None = None) -> Any:
        if self.form in _BY_NAME:
            return list(map(set if self.form == "set" else list, self.decide(predictions)))
        matrix = (predictions > self.threshold).astype(self.dtype)
        if self.form == "frame":
            return pd.DataFrame(matrix, index, list(self.names))
        return sparse.csr_matrix(matrix) if self.form == "sparse" else matrix

    def table(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return {f"probability_{name}": column for name, column in zip(self.names, predictions.T, strict=True)}

    def metrics(self, given: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        """A given tag that the model lacks counts as missed, but not in the macro F1."""
        marks, predicted = self.marks(given), predictions > self.threshold
        hits, sizes = 2 * (marks & predicted).sum(axis=0), marks.sum(axis=0) + predicted.sum(axis=0)
        return {
            "micro_f1": float(hits.sum() / max(1, predicted.sum() + sum(map(len, given)))),
            "macro_f1": float(np.sum(hits / sizes.clip(1)) / max(1, np.count_nonzero(sizes))),
            "exact_match": float(self.agrees(given, self.decide(predictions)).mean()),
        }


def _typed(label: Any) -> tuple | None:
    if not pd.api.types.is_list_like(label):
        return None if pd.isna(label) or label == "" else (label,)
    tags = label.tolist() if hasattr(label, "tolist") else label
    if isinstance(tags, Mapping) or not all(issubclass(kind, _NAME_TYPES) for kind in set(map(type, tags))):
        raise InputError(f"A row's tags must be a list or set of names, got {label!r}")
    return _value(set(tags) - {None, ""})


def _value(tags: Iterable) -> tuple:
    tags = set(tags)
    return tuple(sorted(tags, key=None if len(set(map(type, tags))) < 2 else lambda tag: (isinstance(tag, str), tag)))
