"""Which labels are probably wrong, from out-of-fold probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, encode, to_array, with_gaps
from raoloss.noise.estimation import anchor_transition, beats_chance, fitting_rows, rate_bounds, wilson_interval
from raoloss.noise.model import Evidence, NoiseModel
from raoloss.noise.transition import negligible_transition

# A forest's 0 means "no tree of a hundred or so", not "impossible".
_PROBABILITY_FLOOR = 0.01
_ROWS_TO_KNOW_A_CLASS = 7


@dataclass(frozen=True, eq=False)
class LabelAudit:
    """One entry a row, in input order, and then the noise as a whole."""

    classes: np.ndarray
    given_label: np.ndarray
    suggested_label: np.ndarray
    """The likeliest class, or for a flagged row the likeliest other class."""
    error_probability: np.ndarray
    """The chance that the given label is wrong: 0 for a verified row, NaN for an empty label."""
    flagged: np.ndarray
    """More likely wrong than right."""
    hard: np.ndarray
    """The model predicts another class, yet the label is probably right."""
    verified: np.ndarray
    noise_rate: float
    """The share of the labels, verified ones aside, that are wrong."""
    noise_rate_interval: tuple[float, float]
    """A 95% interval. Without a random sample of verified rows, it leaves out errors that follow the features."""
    transition_matrix: np.ndarray
    """T[true, given], with rows that sum to 1."""
    class_prior: np.ndarray
    """Each true class's share of the rows."""
    index: pd.Index | None = None

    def to_frame(self) -> pd.DataFrame:
        """The entries for each row as columns, on the input's index."""
        names = ("given_label", "suggested_label", "error_probability", "flagged", "hard", "verified")
        return pd.DataFrame({name: getattr(self, name) for name in names}, index=self.index)

    def __repr__(self) -> str:
        low, high = self.noise_rate_interval
        return (
            f"LabelAudit({len(self.flagged)} rows, {self.flagged.sum()} flagged, "
            f"noise rate {self.noise_rate:.1%} ({low:.1%} to {high:.1%}))"
        )


@dataclass(frozen=True)
class Findings:
    """What an audit is made from, in class numbers."""

    evidence: Evidence
    posterior: np.ndarray
    transition: np.ndarray
    rate_bounds: tuple[float, float]

    @classmethod
    def from_model(cls, evidence: Evidence, model: NoiseModel, verified: np.ndarray) -> "Findings":
        labelled = evidence.labels != MISSING
        posterior = np.where(labelled, model.posterior(evidence), evidence.beliefs(model.sharpness))
        sample = evidence[fitting_rows(labelled & ~verified, evidence.n_classes)]
        return cls(evidence, posterior, model.transition, rate_bounds(sample))

    @property
    def rivals(self) -> np.ndarray:
        """The posterior of every class but the given one."""
        return np.where(self.evidence.classes == self.evidence.labels, 0.0, self.posterior)

    def error_probability(self, verified: np.ndarray) -> np.ndarray:
        labels = self.evidence.labels
        error = self.rivals.sum(axis=0).clip(0, 1) * _familiarity(labels, self.evidence.n_classes)
        return np.where(labels == MISSING, np.nan, np.where(verified, 0.0, error))

    def noise_rate(self, verified: np.ndarray) -> float:
        judged = self.error_probability(verified)[(self.evidence.labels != MISSING) & ~verified]
        return float(judged.mean()) if len(judged) else 0.0

    def audit(self, classes: np.ndarray, verified: np.ndarray, index: pd.Index | None) -> LabelAudit:
        evidence, labels = self.evidence, self.evidence.labels
        labelled, error, rate = labels != MISSING, self.error_probability(verified), self.noise_rate(verified)
        flagged = error > 0.5
        low, high = wilson_interval(rate, int(labelled.sum()))
        class_sizes = np.bincount(evidence.classes.ravel(), self.posterior.ravel(), len(classes))
        return LabelAudit(
            classes=classes,
            given_label=with_gaps(classes, labels),
            suggested_label=classes[np.where(flagged | ~labelled, evidence.class_with_most(self.rivals), labels)],
            error_probability=error,
            flagged=flagged,
            hard=labelled & ~flagged & (evidence.predicted != labels),
            verified=verified & labelled,
            noise_rate=rate,
            noise_rate_interval=(min(low, self.rate_bounds[0]), max(high, self.rate_bounds[1])),
            transition_matrix=self.transition,
            class_prior=class_sizes / class_sizes.sum(),
            index=index,
        )


def _familiarity(labels: np.ndarray, n_classes: int) -> np.ndarray:
    """The chance that a model has seen enough of each row's class to know it. If not, its doubt is no evidence."""
    sizes = np.bincount(labels[labels != MISSING], minlength=n_classes)
    return -np.expm1(-np.square(sizes / _ROWS_TO_KNOW_A_CLASS))[labels]


def audit_labels(labels: Any, probabilities: Any, classes: Sequence[Any] | np.ndarray | None = None) -> LabelAudit:
    """Audit `labels` by any model's out-of-fold `probabilities` (rows, classes), as from `cross_val_predict`.

    `classes` names the columns. By default they are the sorted distinct labels, as in scikit-learn.
    """
    values, matrix = to_array(labels), to_array(probabilities)
    _check_probabilities(matrix, values)
    names, codes = encode(
        values, _column_classes(values, probabilities, matrix.shape[1]) if classes is None else classes
    )
    if len(names) != matrix.shape[1]:
        raise InputError(
            f"probabilities has {matrix.shape[1]} columns, but there are {len(names)} classes. "
            "Name the columns with classes=."
        )
    if (codes == MISSING).all():
        raise InputError("every label is empty")
    evidence = Evidence.from_probabilities(matrix, codes, _PROBABILITY_FLOOR / len(names))
    rows = fitting_rows(codes != MISSING, len(names))
    # No EM here: the probabilities already fit the given labels, so the likelihood is highest with no noise at all.
    sample = evidence[rows]
    evidence = evidence.denoised(anchor_transition(sample.denoised(anchor_transition(sample))))
    sample = evidence[rows]
    transition = anchor_transition(sample) if beats_chance(sample) else negligible_transition(len(names))
    model = NoiseModel(transition).sharpened(sample)
    verified = np.zeros(len(codes), bool)
    index = next((one.index for one in (labels, probabilities) if isinstance(one, pd.Series | pd.DataFrame)), None)
    return Findings.from_model(evidence, model, verified).audit(names, verified, index)


def _column_classes(labels: np.ndarray, probabilities: Any, n_columns: int) -> np.ndarray | None:
    """The classes, where the input shows more than the sorted labels do: named columns, or unused class numbers."""
    seen = encode(labels)[0]
    if isinstance(probabilities, pd.DataFrame) and set(seen.tolist()) <= set(probabilities.columns):
        return probabilities.columns.to_numpy()
    numbered = seen.dtype.kind in "iu" and 0 < len(seen) < n_columns and 0 <= seen.min() <= seen.max() < n_columns
    return np.arange(n_columns) if numbered else None


def _check_probabilities(matrix: np.ndarray, labels: np.ndarray) -> None:
    if labels.ndim != 1 or not len(labels):
        raise InputError(f"labels must hold one label a row, got shape {labels.shape}")
    if matrix.ndim != 2 or len(matrix) != len(labels) or matrix.shape[1] < 2 or matrix.dtype.kind not in "fiu":
        raise InputError(
            f"probabilities must be numbers of shape ({len(labels)}, classes), with at least 2 classes, "
            f"got {matrix.dtype} of shape {matrix.shape}"
        )
    sound = (np.abs(matrix.sum(axis=1) - 1) < 0.02) & (matrix.min(axis=1) >= 0)
    if not sound.all():
        raise InputError(
            f"probabilities must be non-negative and sum to 1 in every row, unlike row {sound.argmin()}. "
            "Apply softmax to logits."
        )
