"""The ways in which `fit` takes labels and answers, brought to one: the labels as given, and answers beside them."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from raoloss.audit.answers import Answers
from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.seeds import own_rng
from raoloss.audit.target import Target
from raoloss.classifier import inputs
from raoloss.errors import InputError
from raoloss.labels.annotations import Annotations, is_soft
from raoloss.labels.codes import MISSING, encode, is_missing, to_array, with_gaps
from raoloss.labels.tag_forms import tag_matrix
from raoloss.labels.votes import Votes

if TYPE_CHECKING:
    from raoloss.review import Review

_NOT_AS_GIVEN = (
    "y differs from the review's labels at position {}. Pass y as it was first given, in the same order: the review "
    "holds the corrections."
)


@dataclass(frozen=True, eq=False)
class Supervision:
    classes: np.ndarray
    labels: np.ndarray
    """As first given. Where that label is `lost`, the answer stands in for it."""
    answers: Answers
    lost: np.ndarray
    """A mask of the verified rows whose first label was not kept. They are trusted, and measure nothing."""
    votes: Votes | None = None
    """What annotators said, if `labels` are their majority."""

    @classmethod
    def of(
        cls, y: Any, n_rows: int, review: "Review | None", verified: Any, random_sample: Any, original_labels: Any
    ) -> "Supervision":
        """From the arguments of `fit`."""
        _one_source_of_answers(review, verified, random_sample, original_labels)
        if not isinstance(y, Annotations) and len(shape := _shape(y)) == 2 and shape[1] > 1:
            y = _soft_labels(y)
        if not isinstance(y, Annotations):
            votes, given = None, inputs.label_column(y, n_rows)
            if review is None:
                return _from_masks(given, verified, random_sample, original_labels)
            named = inputs.encode_classes(given)[0]
        elif original_labels is not None:
            raise InputError("Annotations are the labels as first given, so they take no original_labels=")
        else:
            named = _with_answered(inputs.encode_classes(y.labels, n_rows)[0], y.classes)
            votes = y.votes(named, n_rows)
            given = with_gaps(named, votes.majority)
        answers, answered, lost = (
            _gold(verified, random_sample, given) if review is None else _answers_of(review, given)
        )
        classes = _with_answered(named, answered)
        votes = None if votes is None else votes.renumbered(_positions(classes, named))
        labels = _positions(classes, given) if votes is None else votes.majority
        return cls(classes, labels, replace(answers, labels=_positions(classes, answered)), lost, votes)

    def labels_before_checking(self, log_proba: np.ndarray) -> np.ndarray:
        """The labels to estimate the noise on, given a model's out-of-fold `log_proba` (rows, classes).

        People correct the plainest errors first, and without those the others would pass for overlap. So in as far as
        `lost` rows gather where the model is surest, they get a wrong label back, but no more than are still disputed.
        """
        if not self.lost.any():
            return self.labels
        labels, predicted, rng = self.labels.copy(), log_proba.argmax(axis=1), own_rng()
        sureness = pd.Series(log_proba.max(axis=1)).groupby(predicted).rank(pct=True)[self.lost & (predicted == labels)]
        disputes = np.sum((predicted != labels) & (labels != MISSING) & ~self.lost)
        rows = sureness.nlargest(int(np.clip(8 * (sureness - 0.5).sum(), 0, disputes))).index.to_numpy()
        labels[rows] = (labels[rows] + rng.integers(1, len(self.classes), len(rows))) % len(self.classes)
        return labels


def values_and_answers(
    target: Target,
    y: Any,
    n_rows: int,
    review: "Review | None",
    verified: Any,
    random_sample: Any,
    original_labels: Any,
) -> tuple[np.ndarray, Answers]:
    """The same for numbers and tags: the values as first given, and the answers. A lost first label is empty."""
    _one_source_of_answers(review, verified, random_sample, original_labels)
    values = _values(target, y, n_rows, "y")
    if review is None:
        checked = inputs.row_mask(verified, n_rows, "verified") & ~is_missing(values)
        first = [None] * n_rows if original_labels is None else original_labels
        given = np.where(checked, _values(target, first, n_rows, "original_labels"), values)
        # Without first labels, the rest of a sample would be just its unanswered rows.
        sample = inputs.row_mask(random_sample, n_rows, "random_sample") & (original_labels is not None)
        return given, Answers(np.flatnonzero(checked), values[checked], np.flatnonzero(sample & ~is_missing(given)))
    audit = review.audit
    if audit.evidence is None or audit.target.kind != target.kind or len(audit.evidence) != n_rows:
        raise InputError(f"review is not of these {n_rows:,} rows and their kind of label")
    lost = audit.verified & ~audit.evidence.labelled
    if (differs := (target.texts(values) != target.texts(audit.evidence.given)) & ~lost).any():
        raise InputError(_NOT_AS_GIVEN.format(differs.argmax()))
    return audit.evidence.given, audit.answers


def _values(target: Target, labels: Any, n_rows: int, name: str) -> np.ndarray:
    if len(values := target.values(labels)) != n_rows:
        raise InputError(f"{name} has {len(values)} entries, but X has {n_rows} rows")
    return values


def _one_source_of_answers(review: "Review | None", *masks: Any) -> None:
    if review is not None and any(one is not None for one in masks):
        raise InputError("review= holds the answers, so it takes no verified=, random_sample= or original_labels=")


def _from_masks(y: np.ndarray, verified: Any, random_sample: Any, original_labels: Any) -> Supervision:
    """`y` has the checked labels in place of the first ones."""
    classes, labels = inputs.encode_classes(y)
    checked = inputs.row_mask(verified, len(y), "verified") & (labels != MISSING)
    sample = inputs.row_mask(random_sample, len(y), "random_sample")
    given, lost = labels, checked
    if original_labels is not None:
        original = inputs.label_column(original_labels, len(y), "original_labels")
        codes = _positions(classes, original)
        lost = checked & (codes == MISSING) & ~is_missing(original)
        given = np.where(checked & ~lost, codes, labels)
    # Without first labels, the rest of a sample would be just its unanswered rows.
    sample = np.flatnonzero(sample & ~lost & (given != MISSING) & (original_labels is not None))
    return Supervision(classes, given, Answers(np.flatnonzero(checked), labels[checked], sample), lost)


def _answers_of(review: "Review", y: np.ndarray) -> tuple[Answers, np.ndarray, np.ndarray]:
    """A review's answers, the class that each of them names, and the mask of the rows whose first label is lost."""
    evidence, answers = review.audit.evidence, review.audit.answers
    if not isinstance(evidence, ClassEvidence):
        raise InputError("review is not of classes, as y is")
    if len(y) != len(evidence.scores):
        raise InputError(f"review is of {len(evidence.scores):,} rows, but y has {len(y):,}")
    given = _positions(evidence.classes, y)
    differs = (given != evidence.scores.labels) | (is_missing(y) != (given == MISSING))
    lost = review.audit.verified & (evidence.scores.labels == MISSING) & ~is_missing(y)
    if (differs := differs & ~lost).any():
        raise InputError(_NOT_AS_GIVEN.format(differs.argmax()))
    return answers, evidence.classes[answers.labels], lost


def _gold(verified: Any, random_sample: Any, y: np.ndarray) -> tuple[Answers, np.ndarray, np.ndarray]:
    """The same, from a column that has each row's checked label, or None."""
    n_rows = len(y)
    gold = np.full(n_rows, None) if verified is None else inputs.label_column(verified, n_rows, "verified")
    if gold.dtype.kind == "b":
        raise InputError("With Annotations or soft labels, verified= is no mask: it has each checked label, or None")
    rows = np.flatnonzero(~is_missing(gold))
    sample = np.flatnonzero(inputs.row_mask(random_sample, n_rows, "random_sample") & ~is_missing(y))
    return Answers(rows, sample=sample), gold[rows], np.zeros(n_rows, bool)


def _with_answered(classes: np.ndarray, answered: np.ndarray) -> np.ndarray:
    """`classes`, and those that only answers name."""
    if not (is_new := _positions(classes, answered) == MISSING).any():
        return classes
    return encode(np.concatenate([classes.astype(object), answered[is_new].astype(object)]))[0]


def _shape(y: Any) -> tuple[int, ...]:
    return tuple(y.shape) if hasattr(y, "shape") else to_array(y).shape


def _soft_labels(y: Any) -> Annotations:
    """A matrix of whole numbers might as well be one of labels, so it passes only if it is one-hot."""
    if not is_soft(y) and tag_matrix(y) is None:
        raise InputError(
            f"y should be a 1d array, tags, or soft labels whose rows sum to 1, got shape {_shape(y)}. Use "
            "Annotations.from_wide for a column for each annotator, and Annotations.from_shares for counts of votes."
        )
    return Annotations.from_shares(y)


def _positions(classes: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each label's number among `classes`, or MISSING."""
    return pd.Index(classes, dtype=object).get_indexer(pd.Index(labels, dtype=object))
