"""The audit of tags, before and after a reviewer's answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from raoloss.audit.answers import Answers
from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.findings import NO_ANSWERS, Evidence, Findings, Grouping
from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.scores import Scores
from raoloss.cells.names import listing
from raoloss.labels.spelling import spelling_key
from raoloss.tags.regression import fit_weights, log_odds, weighted_sum

if TYPE_CHECKING:
    from raoloss.tags.target import Tags

_NEW_TAG_CHANCE = 0.01
_UNCLEAR_SHARE = 0.25  # it ranks the rows, and is too small to flag a tag
_ANSWER_NOISE = 15.0  # against the kernel's variance, which is about as large
_MOST_KERNEL_ANSWERS = 1_500
_SHARE_IN_DOUBT = 0.5  # of the chance of a row's most doubtful tag


@dataclass(frozen=True, eq=False)
class TagEvidence(Evidence):
    """Its arrays are (rows, tags)."""

    target: "Tags" = field(kw_only=True)
    marks: np.ndarray
    """Whether the tag is given."""
    known: np.ndarray
    """Whether anyone has said so, either way."""
    predictions: np.ndarray
    expected: np.ndarray
    """The chance that the row is given the tag, by the `predictions` and its other tags."""
    flipped: np.ndarray
    """The chance that the mark is wrong through noise that the model can see."""

    @cached_property
    def errors(self) -> np.ndarray:
        """The chance that each mark is wrong. People also err on unclear rows, and no rate shows that."""
        disputes = self.known * np.abs(self.marks - self.expected) ** 1.5
        disputes /= max(1, disputes.sum() / self.labelled.sum())  # or else many tags would add up to a flag
        return self.flipped + (1 - self.flipped) * (_UNCLEAR_SHARE * self.signal) * disputes

    def findings(self, answers: Answers = NO_ANSWERS, kernel: RowKernel | None = None) -> "TagFindings":
        return TagFindings(self, answers, kernel)

    @property
    def outline(self) -> np.ndarray:
        return self.expected

    def out_of_fold(self, rows: np.ndarray) -> np.ndarray:
        return self.predictions[rows]

    def of_tag(self, tag: int) -> ClassEvidence:
        """The evidence on one tag, as two classes, for the rows that are `known`."""
        marks, expected, errors = (one[self.known[:, tag], tag] for one in (self.marks, self.expected, self.errors))
        scores = Scores.from_probabilities(np.column_stack([1 - expected, expected]), marks.astype(np.intp))
        posterior = np.isfinite(scores.log_odds) * np.where(scores.is_given, 1 - errors, errors)
        options: dict[str, Any] = {"signal": self.signal, "grouping": Grouping.none(len(marks))}
        return ClassEvidence(np.arange(2), scores, scores.prior(), posterior, **options)

    def with_answers(self, values: list[Any]) -> tuple["TagEvidence", np.ndarray]:
        """A tag is found however it was typed. One that the data lacks gets a column."""
        known, by_key = set(self.target.names), {spelling_key(name): name for name in self.target.names}
        typed = [{tag if tag in known else by_key.setdefault(spelling_key(tag), tag) for tag in one} for one in values]
        target = self.target.including(told := self.target.values(typed))
        if not (new := len(target.names) - len(known)):
            return self, told
        fills = {"marks": False, "known": True} | dict.fromkeys(("predictions", "expected", "flipped"), _NEW_TAG_CHANCE)
        wider: Any = {key: np.pad(getattr(self, key), [(0, 0), (0, new)], constant_values=fills[key]) for key in fills}
        return replace(self, target=target, **wider), told


@dataclass(frozen=True, eq=False)
class TagFindings(Findings):
    evidence: TagEvidence

    @cached_property
    def predicted_error(self) -> np.ndarray:
        error = 1 - np.prod(1 - self._tag_errors, axis=1, dtype=float)
        if not len(rows := self._lessons):
            return error
        # A row's tags do not go wrong independently, and the answers show how far off their product is.
        terms = [log_odds(error)[:, None], np.ones((len(error), 1))]
        weights = fit_weights([one[rows] for one in terms], self.changed[rows, None], 1, [(1, 0.3, 0.1), (0, 0.5, 0.1)])
        return expit(weighted_sum(terms, weights))[:, 0]

    @cached_property
    def chances(self) -> np.ndarray:
        """That each tag is true, after all that is known: (rows, tags)."""
        evidence = self.evidence
        chances = np.where(evidence.known, np.abs(evidence.marks - self._tag_errors), evidence.expected)
        chances[self.answers.rows] = evidence.target.marks(self.answers.labels)
        return chances

    def suggest(self, rows: np.ndarray) -> np.ndarray:
        evidence, errors = self.evidence, self._tag_errors[rows]
        # Given that the row is wrong, each tag's chance is its share of the row's.
        is_wrong = errors > (1 - np.prod(1 - errors, axis=1, keepdims=True)) / 2
        is_wrong[np.arange(len(rows)), errors.argmax(axis=1)] = True
        predicted = evidence.predictions[rows] > evidence.target.threshold
        return evidence.target.sets(np.where(evidence.labelled[rows, None], evidence.marks[rows] ^ is_wrong, predicted))

    @property
    def disputed(self) -> np.ndarray:
        return (self.evidence.known & (self.evidence.marks != (self.evidence.expected > 0.5))).any(axis=1)

    @cached_property
    def details(self) -> dict[str, np.ndarray]:
        rows, doubts = np.flatnonzero(self.unverified), np.empty(len(self.evidence), object)
        errors, names = self._tag_errors[rows], self.evidence.target.names
        counts = np.sum(errors > np.maximum(_SHARE_IN_DOUBT * errors.max(axis=1, keepdims=True), 0.05), axis=1)
        orders = np.argsort(-errors, axis=1)[:, : counts.max(initial=0)].tolist()
        doubts.fill(())
        for row, order, count in zip(rows.tolist(), orders, counts.tolist(), strict=True):
            doubts[row] = tuple(names[tag] for tag in order[:count])
        return {"tags_in_doubt": doubts}

    @property
    def figures(self) -> dict[str, Any]:
        """For each tag, the share of the rows that should have it and do not, and of those that should not and do."""
        marks, known, figures = self.evidence.marks, self.evidence.known, {}
        true = self.chances if len(self._lessons) else np.abs(marks - self.evidence.flipped)
        for kind, side, is_wrong in (("missed", true, ~marks), ("spurious", 1 - true, marks)):
            rates = side.sum(axis=0, where=known & is_wrong) / (side.sum(axis=0, where=known) + 1e-9)
            figures[kind] = dict(zip(map(str, self.evidence.target.names), rates.tolist(), strict=True))
        return figures

    @property
    def remarks(self) -> list[str]:
        marks, told = self.evidence.marks[self.changed], self.chances[self.changed] > 0.5
        remarks = []
        for verb, counts in (("added", (told & ~marks).sum(axis=0)), ("removed", (marks & ~told).sum(axis=0))):
            if counts.any():
                most = listing([self.evidence.target.names[counts.argmax()]])
                remarks.append(f"Tags that the answers {verb}: {counts.sum():,}, most often {most} ({counts.max():,}).")
        return remarks

    @cached_property
    def _lessons(self) -> np.ndarray:
        """The answered rows that had a label. Corrections alone would teach that every label is wrong, so they wait."""
        checked = self.verified & self.evidence.labelled
        return np.flatnonzero(checked & (checked & ~self.changed).any())

    @cached_property
    def _tag_errors(self) -> np.ndarray:
        """The evidence's, revised by a logistic regression on the answers: (rows, tags)."""
        evidence, rows, marks = self.evidence, self._lessons, self.evidence.marks
        if not len(rows):
            return evidence.errors
        is_wrong, sign = evidence.target.marks(self.labels[rows]) != marks[rows], 1 - 2 * marks.astype(np.float32)
        others = np.log1p(marks.sum(axis=1, keepdims=True, dtype=np.float32) - marks)  # some labellers tick too much
        terms = [log_odds(evidence.errors), marks, ~marks, others * marks, others * ~marks]
        prior = [(1, 0.4, 0.1), (0, 1, 0.7), (0, 1, 0.7), (0, 0.5, 0.2), (0, 0.5, 0.2)]
        known, answered = evidence.known[rows], [term[rows] for term in terms]
        expected = expit(weighted_sum(answered, fit_weights(answered, is_wrong, known, prior)))
        terms.append(sign * self._among_rows_alike(known * sign[rows] * (is_wrong - expected)))
        weights = fit_weights([*answered, terms[-1][rows]], is_wrong, known, [*prior, (2, 3, 2)])
        return evidence.known * expit(weighted_sum(terms, weights))

    def _among_rows_alike(self, surprises: np.ndarray) -> np.ndarray:
        """A Gaussian process's mean of the answers' `surprises`, for every row. An answered row's own is left out."""
        kernel, step = self.kernel or self.evidence.kernel(), 1 + len(surprises) // _MOST_KERNEL_ANSWERS
        rows, surprises = self._lessons[::step], surprises[::step]
        inverse = np.linalg.inv(kernel.gram(rows) + _ANSWER_NOISE * np.eye(len(rows), dtype=np.float32))
        dual = (inverse @ surprises).astype(np.float32)
        mean = kernel.apply(rows, dual)
        mean[rows] = surprises - dual / np.diag(inverse)[:, None]
        return mean
