"""Audit labels by the probabilities of a model of the user's own."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment, minimize_scalar
from scipy.special import softmax

from raoloss.audit.evidence import ClassEvidence, weigh_labels, weigh_votes_alone
from raoloss.audit.findings import Grouping
from raoloss.audit.result import LabelAudit
from raoloss.audit.scores import Scores, fitting_rows
from raoloss.audit.shapes import IN_SAMPLE, ROWS_TO_EXPECT_A_DISPUTE, audit_shaped, is_shaped
from raoloss.audit.target import target_class
from raoloss.audit.transition import anchor_transition, vote_weights
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations, index_of, is_soft
from raoloss.labels.codes import MISSING, encode, to_array

# A forest's 0 means "no tree of a hundred or so", not "impossible".
_PROBABILITY_FLOOR = 0.01
_OWN_WEIGHT, _VOTE_WEIGHT = 0.4, 1.2
_MOST_FITTED_CELLS = 2_000_000
_ROWS_IN_CACHE = 512
_SUM_TOLERANCE, _SIGN_TOLERANCE = 0.02, 1e-4


def audit_labels(
    labels: Any,
    probabilities: Any = None,
    classes: Sequence[Any] | np.ndarray | None = None,
    *,
    ignore_index: Any = None,
    tolerance: float | None = None,
) -> Any:
    """Find the wrong labels by any model's out-of-fold probabilities, as from `cross_val_predict`.

    Args:
        labels: One label a row, of shape (rows,); `Annotations`; or soft labels of shape (rows, classes). Tokens and
            pixels have the shape (rows, ...), or are a list of rows of any lengths. A multi-label matrix has the
            shape (rows, labels), and holds only 0 and 1.
        probabilities: Of shape (rows, classes). A row of NaN is not judged. Class weights are undone.
            For tokens and pixels they have a class axis, last or second, and for a multi-label matrix they
            have its shape. `Annotations` can do without them: the annotators are then judged by each other alone,
            which takes enough rows with several answers.
        classes: The class of each column of `probabilities`. By default these are the sorted distinct labels, as in
            scikit-learn.
        ignore_index: A label that is left out. For tokens, pixels and multi-label matrices it is −100 by default.
        tolerance: As for `RobustRegressor`. To audit numbers, pass the predicted ones, (rows,), as `probabilities`.

    Returns:
        A `LabelAudit`, or a `ShapedAudit` for tokens, pixels and multi-label matrices.

    Raises:
        InputError: If the shapes do not fit, the probabilities do not sum to 1, or their columns seem to be in another
            order than the classes.
    """
    if tolerance is not None or _are_numbers(labels, probabilities):
        return target_class("number").audit(labels, probabilities, tolerance)  # type: ignore[attr-defined]
    if is_soft(labels) and getattr(probabilities, "ndim", 2) == 2:
        labels, classes = _soft_labels(labels, probabilities, classes)
    if isinstance(labels, Annotations):
        if ignore_index is not None:
            raise InputError("Annotations and soft labels take no ignore_index. Leave those labels empty.")
        return audit_votes(labels, classes) if probabilities is None else _audit_rows(labels, probabilities, classes)
    if probabilities is None:
        raise InputError("audit_labels needs a model's probabilities, unless the labels are Annotations")
    if is_shaped(labels):
        return audit_shaped(labels, probabilities, classes, -100 if ignore_index is None else ignore_index, _audit_rows)
    return _audit_rows(labels, probabilities, classes, ignore_index)


def _are_numbers(labels: Any, predictions: Any) -> bool:
    """One float a row is a regressor's prediction, unless it may be the probability of one of two classes."""
    is_flat = predictions is not None and getattr(predictions, "ndim", 1) == 1
    is_flat = is_flat and pd.api.types.infer_dtype(predictions) in ("floating", "mixed-integer-float")
    return is_flat and not isinstance(labels, Annotations) and pd.Series(to_array(labels).ravel()).nunique() > 2


def _soft_labels(shares: Any, probabilities: Any, classes: Any) -> tuple[Annotations, Any]:
    """Their columns are those of `probabilities`, unless they have names of their own."""
    named, known = list(getattr(shares, "columns", ())), list(getattr(probabilities, "columns", ()))
    if classes is None:
        classes = known if known and (not named or set(named) == set(known)) else named or list(range(len(shares[0])))
    return Annotations.from_shares(shares, None if set(named) == set(classes) else classes), classes


def audit_votes(annotations: Annotations, classes: Any, n_rows: int | None = None) -> LabelAudit:
    """With no model. `n_rows` is for data whose last rows may have no answer."""
    names = encode(annotations.labels, annotations.classes if classes is None else classes)[0]
    if len(names) < 2 or not len(annotations.labels):
        raise InputError("the annotations must have answers, and at least two classes")
    votes = annotations.votes(names, n_rows or annotations.n_rows)
    votes.require_cross_checks()
    return weigh_votes_alone(names, votes, annotations.index).findings().audit


def _audit_rows(
    labels: Any, probabilities: Any, classes: Any, ignore_index: Any = None, overlap: bool = True
) -> LabelAudit:
    evidence, doubts = weigh_probabilities(labels, probabilities, classes, ignore_index, overlap)
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
    return evidence.findings().audit


def weigh_probabilities(
    labels: Any, probabilities: Any, classes: Any, ignore_index: Any = None, overlap: bool = True
) -> tuple[ClassEvidence, list[str]]:
    """The evidence on one label a row, and any reasons to doubt the probabilities."""
    if isinstance(probabilities, pd.DataFrame) and all(dtype.kind in "fiu" for dtype in probabilities.dtypes):
        matrix = probabilities.to_numpy(np.float32, na_value=np.nan)  # also from pandas' own number types
    else:
        matrix = to_array(probabilities)
    has_votes = isinstance(labels, Annotations)
    values = labels.labels if has_votes else to_array(labels)
    if values.ndim != 1 or not len(values):
        raise InputError(f"labels must hold one label a row, got shape {values.shape}")
    matrix, skipped = _checked(matrix, len(matrix) if has_votes and matrix.ndim else len(values))
    if ignore_index is not None:
        values = values.astype(object)
        values[pd.Series(values).isin([ignore_index])] = None
    column_classes = _column_classes(values, probabilities, matrix.shape[1]) if classes is None else classes
    if column_classes is None and has_votes and len(labels.classes) == matrix.shape[1]:
        column_classes = labels.classes
    names, codes = encode(values, column_classes)
    if len(names) != matrix.shape[1]:
        raise InputError(
            f"probabilities has {matrix.shape[1]} columns, but there are {len(names)} classes. "
            "Name the columns with classes=."
        )
    votes = labels.votes(names, len(matrix)) if has_votes else None
    codes = codes if votes is None else votes.majority

    if not (usable := (codes != MISSING) & ~skipped).any():
        raise InputError("every label is empty, or the probabilities of every labelled row are NaN")
    rows = fitting_rows(usable, len(names))
    doubts = _check_column_order(matrix, codes, rows, names)
    if doubts and classes is None:
        raise InputError(doubts[0])
    if skipped.any():  # the model is taken to agree with these labels, though not surely
        matrix[skipped] = np.where(codes[skipped, None] == np.arange(len(names)), len(names) + 1, 1) / (2 * len(names))
        doubts.append(f"Rows whose probabilities are NaN are not judged: {skipped.sum():,}.")
    factors = _prior_factors(matrix, codes, rows)
    scores = Scores.from_probabilities(matrix, codes, _PROBABILITY_FLOOR / len(names), factors)
    sample = scores[rows]
    if len(sample) >= ROWS_TO_EXPECT_A_DISPUTE and (sample.predicted == sample.labels).all():
        doubts.append(IN_SAMPLE)
    scores = _denoised(scores, anchor_transition(_denoised(sample, anchor_transition(sample))))
    index = index_of(labels, probabilities)
    options: dict[str, Any] = {"corrected": False, "usable": usable, "overlap": overlap}
    return weigh_labels(names, scores, Grouping.none(len(codes)), index=index, votes=votes, **options), doubts


def _denoised(scores: Scores, transition: np.ndarray) -> Scores:
    """From scores of the given label to scores of the true class: w₁ · log p + w₂ · Σ_given p · `vote_weights`."""
    weights, votes = vote_weights(transition), softmax(scores.log_odds[:-1], axis=0)
    voted = np.empty_like(scores.log_odds)
    for start in range(0, len(scores), _ROWS_IN_CACHE):
        rows = slice(start, start + _ROWS_IN_CACHE)
        classes = scores.classes[:, rows].astype(np.intp)
        pairs = weights.take(classes[:, None] * scores.n_classes + classes[:-1])
        voted[:, rows] = np.einsum("tgr,gr->tr", pairs, votes[:, rows])
    log_odds = _OWN_WEIGHT * scores.log_odds + _VOTE_WEIGHT * voted
    highest = log_odds[:-1].max(axis=0)
    return replace(scores, log_odds=np.minimum(log_odds - highest, 0))


def _prior_factors(matrix: np.ndarray, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The power of the labels' shares that best undoes class weights: 0 for a plain model, 1 for a balanced one."""
    rows = rows[:: 1 + len(rows) * matrix.shape[1] // _MOST_FITTED_CELLS]
    counts = np.bincount(codes[rows], minlength=matrix.shape[1])
    shares, sample = (counts + 1) / (counts + 1).max(), matrix[rows].astype(np.float32)

    def mismatch(power: float) -> float:
        factors = (shares**power).astype(np.float32)
        expected = factors * ((1 / (sample @ factors)) @ sample)
        return -counts @ np.log(expected + 1) + power**2

    return shares ** minimize_scalar(mismatch, bounds=(0, 1.5), options={"xatol": 0.02}).x


def _column_classes(labels: np.ndarray, probabilities: Any, n_columns: int) -> np.ndarray | None:
    """The classes, where the input shows more than the sorted labels do: named columns, or unused class numbers."""
    seen = encode(labels)[0]
    if hasattr(probabilities, "columns") and set(seen.tolist()) <= set(probabilities.columns):
        return pd.Index(probabilities.columns).to_numpy()
    numbered = seen.dtype.kind in "iu" and 0 < len(seen) < n_columns and 0 <= seen.min() <= seen.max() < n_columns
    return np.arange(n_columns) if numbered else None


def _checked(matrix: np.ndarray, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities with no rounding error below 0, and a mask of the rows of NaN. With either, it is a copy."""
    if matrix.ndim != 2 or len(matrix) != n_rows or matrix.shape[1] < 2 or matrix.dtype.kind not in "fiu":
        raise InputError(
            f"probabilities must be numbers of shape ({n_rows}, classes), with at least 2 classes, "
            f"got {matrix.dtype} of shape {matrix.shape}"
        )
    sums, least = matrix.sum(axis=1, dtype=np.float32), matrix.min(axis=1)
    skipped = np.isnan(sums)
    skipped[skipped] = np.isnan(matrix[skipped]).all(axis=1)
    if not (sound := skipped | (np.abs(sums - 1) < _SUM_TOLERANCE) & (least > -_SIGN_TOLERANCE)).all():
        advice = "Only a whole row may be NaN." if np.isnan(sums[sound.argmin()]) else "Apply softmax to logits."
        raise InputError(
            f"probabilities must be non-negative and sum to 1 in every row, unlike row {sound.argmin()}. {advice} "
            "Rows are counted from 0 here."
        )
    return matrix if (least >= 0).all() else matrix.clip(0), skipped


def _check_column_order(matrix: np.ndarray, codes: np.ndarray, rows: np.ndarray, names: np.ndarray) -> list[str]:
    """A column should be highest in its own class's rows. Noise weakens that, but does not reverse it."""
    rows = rows[:: 1 + len(rows) * matrix.shape[1] // (5 * _MOST_FITTED_CELLS)]
    sample, labels = matrix[rows].astype(np.float32), codes[rows]
    sums = pd.DataFrame(sample - sample.mean(axis=0)).groupby(labels).sum().reindex(range(len(names)), fill_value=0)
    sizes = np.bincount(labels, minlength=len(names))
    errors = np.sqrt(sizes * (1 - sizes / len(rows)))[:, None] * sample.std(axis=0) + 1e-3
    z_scores = sums.to_numpy() / errors  # [label, column]
    columns = linear_sum_assignment(z_scores, maximize=True)[1]
    gains = z_scores[np.arange(len(names)), columns] - np.diag(z_scores).clip(0)
    moved = columns != np.arange(len(names))
    if not moved.any() or gains[moved].sum() < (4 + np.log(len(names))) * np.sqrt(moved.sum()) * 1.4:
        return []
    label, listed = gains.argmax(), names.tolist()
    example = f"the column taken for {listed[columns[label]]!r} fits the label {listed[label]!r}"
    advice = "Give each column the name of its class (in Python, with classes=)."
    return [f"The columns of probabilities seem to be in another order: {example}. {advice}"]
