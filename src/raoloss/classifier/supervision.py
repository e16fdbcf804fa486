"""The ways in which `fit` takes labels and answers, brought to one: the labels as given, and answers beside them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.answers import Answers
from raoloss.audit.lost_labels import impute_labels, looks_random
from raoloss.classifier import inputs
from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, encode, is_missing

if TYPE_CHECKING:
    from raoloss.review import Review


@dataclass(frozen=True, eq=False)
class Supervision:
    classes: np.ndarray
    labels: np.ndarray
    """As first given. Where that label is `lost`, the answer stands in for it."""
    answers: Answers
    lost: np.ndarray
    sample_is_unknown: bool = False
    lost_bounds: np.ndarray | None = None

    @classmethod
    def from_review(cls, y: np.ndarray, review: "Review") -> "Supervision":
        evidence, answers = review.audit.evidence, review.audit.answers
        assert evidence is not None, "a review's audit has its evidence"
        if len(y) != len(evidence.scores):
            raise InputError(f"review is of {len(evidence.scores):,} rows, but y has {len(y):,}")
        given = _positions(evidence.classes, y)
        differs = (given != evidence.scores.labels) | (is_missing(y) != (given == MISSING))
        lost = np.zeros(len(y), bool) if evidence.lost_bounds is None else ~np.isnan(evidence.lost_bounds[0])
        if (differs := differs & ~lost).any():
            raise InputError(
                f"y differs from the review's labels at position {differs.argmax()}. Pass y as it was first given, in "
                "the same order: the review holds the corrections."
            )
        classes, answered = inputs.encode_classes(y)[0], evidence.classes[answers.labels]
        if (_positions(classes, answered) == MISSING).any():
            classes = encode(np.concatenate([classes.astype(object), answered.astype(object)]))[0]
        answers = replace(answers, labels=_positions(classes, answered))
        return cls(classes, _positions(classes, y), answers, lost)

    @classmethod
    def from_verified(cls, y: np.ndarray, verified: Any, random_sample: Any, original_labels: Any) -> "Supervision":
        classes, labels = inputs.encode_classes(y)
        checked = inputs.row_mask(verified, len(y), "verified") & (labels != MISSING)
        sample = inputs.row_mask(random_sample, len(y), "random_sample")
        given, lost = labels, checked
        if original_labels is not None:
            original = inputs.label_column(original_labels, len(y), "original_labels")
            codes = _positions(classes, original)
            lost = checked & (codes == MISSING) & ~is_missing(original)
            given = np.where(checked & ~lost, codes, labels)
        answers = Answers(np.flatnonzero(checked), labels[checked], np.flatnonzero(sample & (given != MISSING)))
        return cls(classes, given, answers, lost, sample_is_unknown=random_sample is None)

    def completed(self, beliefs: np.ndarray, transition: np.ndarray) -> "Supervision":
        """With what the caller left out filled in from a model's out-of-fold `beliefs` (rows, classes)."""
        labels, answers = self.labels, self.answers
        truth = np.full(len(labels), MISSING)
        truth[answers.rows] = answers.labels
        if self.sample_is_unknown and looks_random(beliefs, labels, truth, self.lost):
            answers = replace(answers, sample=answers.rows[labels[answers.rows] != MISSING])
        if not self.lost.any():
            return replace(self, answers=answers)
        labels, bounds = labels.copy(), np.full((2, len(labels)), np.nan)
        at_random = np.isin(np.arange(len(labels)), answers.sample)
        labels[self.lost], bounds[:, self.lost] = impute_labels(beliefs, transition, self.labels, self.lost, at_random)
        return replace(self, labels=labels, answers=answers, lost_bounds=bounds)


def _positions(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's number among `classes`, or MISSING."""
    return pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
