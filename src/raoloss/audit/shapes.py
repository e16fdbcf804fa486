"""Labels that are not one a row: tokens, pixels and multi-label matrices. Flatten, audit, and put back in shape."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.findings import Grouping
from raoloss.audit.result import LabelAudit
from raoloss.audit.spans import entities, ranked_by_entity, valid_suggestions
from raoloss.audit.target import target_class
from raoloss.errors import InputError
from raoloss.labels.codes import is_missing, to_array

_FIELDS = ("given_label", "suggested_label", "error_probability", "flagged", "hard")
ROWS_TO_EXPECT_A_DISPUTE = 100
IN_SAMPLE = (
    "The probabilities look in-sample: they agree with every label. A model hides the wrong labels that it was "
    "trained on, so pass out-of-fold probabilities, as from cross_val_predict."
)


@dataclass(frozen=True, eq=False, repr=False)
class ShapedAudit(LabelAudit):
    """The `LabelAudit` of tokens, pixels and multi-label matrices.

    The first five attributes have the labels' shape. They are lists of arrays if the rows differ in length.

    Attributes:
        given_label: The labels as they came.
        suggested_label: The given label or, where that is flagged, the likeliest other one. For BIO tags, the
            suggestions are the likeliest valid sequence.
        error_probability: The chance that the label is wrong, and NaN where it is ignored.
        flagged: Whether the label is more likely wrong than right, or must change for a valid sequence.
        hard: Whether the model predicts another class, yet not surely enough for a flag. Consistent mistakes hide
            here until a reviewer has answered.
        row_error_probability: `(rows,)`, to rank them for review: the highest of each sentence or image, or the
            chance that any tag of a matrix's row is wrong.
        noise_rate: NaN, since only answers can measure it. `Review` takes a matrix's audit whole, and asks for rows.
        parts: The flat audits of the labels that count, in reading order, which `Review` takes: one under
            `"labels"`, or one for each column of a multi-label matrix.
    """

    parts: dict[Any, LabelAudit] = field(default_factory=dict)

    @cached_property
    def row_error_probability(self) -> np.ndarray:
        if self.findings:
            return self.findings.error
        return np.array([np.fmax.reduce(row, axis=None, initial=np.nan) for row in self.error_probability])

    def to_frame(self) -> pd.DataFrame:
        """A line for each label that counts, with its row and its position in the flattened row."""
        sizes = [np.size(row) for row in self.flagged]
        places = {"row": np.repeat(range(len(sizes)), sizes), "position": np.concatenate([*map(np.arange, sizes)])}
        fields = {name: np.concatenate([np.ravel(row) for row in getattr(self, name)]) for name in _FIELDS}
        return pd.DataFrame(places | fields).dropna(subset="error_probability").reset_index(drop=True)

    def entities(self) -> pd.DataFrame:
        """For BIO tags, a line for each entity that is given or suggested. Those that overlap share a line.

        Its columns are `row`, the slice of tokens from `start` to `end`, their `given_label` and `suggested_label`, and
        the entity's `error_probability` and whether it is `flagged`.
        """
        return entities(self.to_frame())

    def __repr__(self) -> str:
        flagged, hard = (sum(int(np.sum(row)) for row in marks) for marks in (self.flagged, self.hard))
        return f"ShapedAudit({len(self.flagged)} rows, {flagged} labels flagged, {hard} more disputed by the model)"


def is_shaped(labels: Any) -> bool:
    if isinstance(labels, list | tuple | pd.Series) or getattr(labels, "dtype", None) == np.dtype(object):
        first = next(iter(labels), None)
        return isinstance(first, list) or getattr(first, "ndim", 0) > 0
    return getattr(labels, "ndim", 0) > 1


def audit_shaped(
    labels: Any, probabilities: Any, classes: Sequence[Any] | np.ndarray | None, ignored: Any, audit_rows: Callable
) -> ShapedAudit:
    """`audit_rows(labels, probabilities, classes, overlap=True)` audits flat labels."""
    label_rows, probability_rows = _rows(labels), _rows(probabilities)
    if len(label_rows) != len(probability_rows):
        raise InputError(f"probabilities must have the labels' {len(label_rows)} rows, got {len(probability_rows)}")
    filled = [row for row, some in enumerate(label_rows) if some.size]
    if not filled:
        raise InputError("every label is empty")
    given = np.concatenate([label_rows[row].ravel() for row in filled])
    counted = ~is_missing(given) & ~pd.Series(given).isin([ignored]).to_numpy()
    if not counted.any():
        raise InputError("every label is empty or ignored")

    if all(some.shape == chances.shape for some, chances in zip(label_rows, probability_rows, strict=True)):
        names = _column_names(label_rows, getattr(labels, "columns", None) if classes is None else classes)
        return _audit_tags(given, np.concatenate(probability_rows), counted, names, label_rows)
    table = _one_row_a_label([label_rows[row] for row in filled], [probability_rows[row] for row in filled], counted)
    # Tags and masks go wrong at unclear words and at edges, so errors that fade on the surest places are no sign that
    # the classes merely overlap.
    audit = audit_rows(given[counted], table[counted], classes, overlap=False)
    if all(row.ndim == 1 for row in label_rows):
        audit = ranked_by_entity(audit, table[counted], _starts(label_rows, counted))
    return in_shape({"labels": (np.flatnonzero(counted), audit)}, given, label_rows)


def _rows(values: Any) -> list[np.ndarray]:
    values = values.toarray() if sparse.issparse(values) else values
    return [to_array(row) for row in (values if isinstance(values, list | tuple) else to_array(values))]


def _starts(sentences: list[np.ndarray], counted: np.ndarray) -> np.ndarray:
    """Which of the `counted` tokens is the first of its sentence."""
    return np.diff(np.repeat(range(len(sentences)), [one.size for one in sentences])[counted], prepend=-1) > 0


def _one_row_a_label(labels: list[np.ndarray], probabilities: list[np.ndarray], counted: np.ndarray) -> np.ndarray:
    """(labels, classes), from rows with the classes last or first. Where both fit, the axis that sums to 1."""
    pairs = list(zip(labels, probabilities, strict=True))
    tables = []
    for axis in (-1, 0):
        rows = [np.moveaxis(chances, axis, -1) if chances.ndim else chances for _, chances in pairs]
        n_classes = rows[0].shape[-1:]
        if n_classes and all(row.shape == some.shape + n_classes for some, row in zip(labels, rows, strict=True)):
            tables.append(np.concatenate([row.reshape(-1, *n_classes) for row in rows]))
    if not tables:
        first = probabilities[0].shape[-1:]
        some, chances = next((pair for pair in pairs if pair[1].shape != pair[0].shape + first), pairs[0])
        raise InputError(
            "each row of probabilities must have its labels' shape and a class axis, last or first, or for multi-label "
            f"data just that shape. Got {chances.shape} for labels of shape {some.shape}"
        )
    return min(tables, key=lambda table: np.abs(table[counted].sum(axis=1) - 1).mean())


def _column_names(rows: list[np.ndarray], names: Any) -> list[Any]:
    if any(row.shape != (rows[0].size,) for row in rows):
        raise InputError("probabilities need a class axis: only a multi-label matrix (rows, labels) has none")
    names = list(range(rows[0].size) if names is None else names)
    if len(names) != rows[0].size or len(set(names)) != len(names):
        raise InputError(f"classes must be {rows[0].size} distinct names, one for each column, got {names}")
    return names


def _audit_tags(given: np.ndarray, chances: np.ndarray, counted: np.ndarray, names: list, rows: list) -> ShapedAudit:
    """The audit that a classifier of tags makes, laid out by cell. The arrays are the flattened matrices."""
    if not np.isin(given[counted], [0, 1]).all():
        raise InputError(
            "probabilities have the labels' shape, as for a multi-label matrix, but the labels are not all 0, 1 or "
            "ignored. For tokens and pixels, give the probabilities a class axis"
        )
    if chances.dtype.kind not in "fiu" or not ((chances[counted] >= 0) & (chances[counted] <= 1)).all():
        raise InputError("probabilities must be between 0 and 1. Apply sigmoid to logits.")
    target: Any = target_class("tags")(names=tuple(names))
    known, chances = counted.reshape(len(rows), -1), np.where(counted, chances, 0.5).reshape(len(rows), -1)
    values = np.where(known.any(axis=1), target.sets((np.where(counted, given, 0) == 1).reshape(known.shape)), None)
    evidence = target.weigh(values, chances, Grouping.none(len(rows)), known)
    places = {tag: tag + len(names) * np.flatnonzero(some) for tag, some in enumerate(known.T) if some.any()}
    parts = {names[tag]: (some, evidence.of_tag(tag).findings().audit) for tag, some in places.items()}
    if len(rows) >= ROWS_TO_EXPECT_A_DISPUTE and ((chances > 0.5) == evidence.marks)[known].all():
        warnings.warn(IN_SAMPLE, stacklevel=4)
    return replace(in_shape(parts, given, rows), target=target, findings=evidence.findings())


def in_shape(audits: dict[Any, tuple[np.ndarray, LabelAudit]], given: np.ndarray, rows: list) -> ShapedAudit:
    """Put flat audits, each after its labels' indices in `given`, back into the shapes of `rows`."""
    # A suggested name may be longer than every given one.
    suggested = given.astype(object) if given.dtype.kind in "US" else given.copy()
    error, (flagged, hard) = np.full(len(given), np.nan), np.zeros((2, len(given)), bool)
    for places, audit in audits.values():
        for name, values in zip(_FIELDS[1:], (suggested, error, flagged, hard), strict=True):
            values[places] = getattr(audit, name)
    if list(audits) == ["labels"] and all(row.ndim == 1 for row in rows):
        places, audit = audits["labels"]
        suggested[places] = valid_suggestions(audit, _starts(rows, places))
        flagged[places] |= suggested[places] != given[places]
        hard &= ~flagged

    def shaped(values: np.ndarray) -> Any:
        if len({row.shape for row in rows}) == 1:
            return values.reshape(len(rows), *rows[0].shape)
        pieces = np.split(values, np.cumsum([row.size for row in rows[:-1]]))
        return [piece.reshape(row.shape) for piece, row in zip(pieces, rows, strict=True)]

    return ShapedAudit(
        target=next(iter(audits.values()))[1].target,
        given_label=shaped(given),
        suggested_label=shaped(suggested),
        error_probability=shaped(error),
        flagged=shaped(flagged),
        hard=shaped(hard),
        verified=shaped(np.zeros(len(given), bool)),
        noise_rate=np.nan,
        noise_rate_interval=(0.0, 1.0),
        parts={name: audit for name, (_, audit) in audits.items()},
    )
