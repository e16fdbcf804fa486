"""From the evidence and a reviewer's answers to the audit. It depends on nothing else, so it can be rerun at will."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from raoloss.audit.answer_model import revised_posterior
from raoloss.audit.answers import Answers
from raoloss.audit.consensus import consensus
from raoloss.audit.evidence import Evidence
from raoloss.audit.rate import CHECKS_TO_MEASURE, least_upper_bound, wrong_label_bounds
from raoloss.audit.result import LabelAudit
from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.scores import own_rng, posterior
from raoloss.audit.transition import shrunk_transition
from raoloss.labels.codes import MISSING, with_gaps

_LEAST_SIGNAL = 0.45  # below it, no error probability reaches ½
_SUSPICIOUS_RUN = 30  # corrections without one confirmation
_STAND_INS_PER_CORRECTION = 4
_FIRST_STAND_INS = 10


@dataclass(frozen=True, eq=False)
class Inference:
    evidence: Evidence
    answers: Answers
    kernel: RowKernel | None = None
    """Which rows are alike. By default, those that the model scores alike."""

    @cached_property
    def verified(self) -> np.ndarray:
        return self.known != MISSING

    @cached_property
    def known(self) -> np.ndarray:
        """Each row's own answer, or else MISSING."""
        known = np.full(len(self.evidence.scores), MISSING)
        known[self.answers.rows] = self.answers.labels
        return known

    @cached_property
    def posterior(self) -> np.ndarray:
        """P(true class | all that is known), over the shortlist. An answer outside the shortlist has no place in it."""
        scores, revised, rows = self.evidence.scores, self._predicted.copy(), self.answers.rows
        if not self.checks_to_measure and self._open.any():
            factor = _odds_factor(_error(revised, scores.is_given)[self._open], *self.interval)
            factors = np.where(scores.is_given, np.float32(1), np.float32(factor))
            revised = revised if factor == 1 else posterior(revised, factors)
        revised[:, rows] = (scores.classes[:, rows] == self.known[rows]) & np.isfinite(scores.log_odds[:, rows])
        return revised

    @cached_property
    def checks_to_measure(self) -> int:
        sample = self.answers.sample
        checks = int(self.verified[sample].sum())
        # A sample that is mostly unanswered has left out the rows that were hard to judge, or not worth judging.
        needed = max(CHECKS_TO_MEASURE, (len(sample) + 1) // 2) - checks
        return max(0, min(needed, int(self._open.sum())))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """For the share of the unanswered labels that are wrong."""
        if not self._open.any():
            return 0.0, 0.0
        scores, labelled = self.evidence.scores, self._labelled
        most = (self.known != scores.labels)[labelled]
        least, sample = most & self.verified[labelled], (np.cumsum(labelled) - 1)[self.answers.sample]
        counts = wrong_label_bounds(_error(self._predicted, scores.is_given)[labelled], sample, least, most)
        low, high = ((np.array(counts) - least.sum()) / self._open.sum()).clip(0, 1).tolist()
        # Errors that were found as suspects can use up the whole bound, but they say nothing of the rows left.
        return low, max(low, high, least_upper_bound(len(sample)))

    @cached_property
    def audit(self) -> LabelAudit:
        evidence, scores, classes = self.evidence, self.evidence.scores, self.evidence.classes
        labels = np.where(self.verified, self.known, scores.labels)
        error = np.where(self.verified, 0, np.where(labels == MISSING, np.nan, _error(self.posterior, scores.is_given)))
        suggested = self._suggested(labels, (error > 0.5) | (labels == MISSING))
        flagged = (error > 0.5) & (suggested != labels)
        hard = (labels != MISSING) & ~flagged & (scores.predicted != labels) & (evidence.signal > _LEAST_SIGNAL)
        sizes = np.bincount(scores.classes.ravel(), (self.posterior * (labels != MISSING)).ravel(), len(classes))
        rate = float(error[self._open].mean()) if self._open.any() else 0.0
        return LabelAudit(
            classes=classes,
            given_label=with_gaps(classes, labels),
            suggested_label=classes[suggested],
            error_probability=error,
            flagged=flagged,
            hard=hard,
            verified=self.verified,
            noise_rate=np.nan if self.checks_to_measure else rate,
            noise_rate_interval=(min(rate, self.interval[0]), max(rate, self.interval[1])),
            transition_matrix=shrunk_transition(scores.pair_counts(self.posterior)),
            class_prior=sizes / sizes.sum(),
            index=evidence.index,
            measured=not self.checks_to_measure,
            checks_to_measure=self.checks_to_measure,
            predictable=evidence.signal > _LEAST_SIGNAL,
            conflicts=_conflicts(evidence.grouping.copies, labels),
            evidence=evidence,
            answers=self.answers,
            consensus_error=None if evidence.votes is None else self._error_of(suggested),
            posterior=None if evidence.votes is None else self.posterior,
        )

    def _suggested(self, labels: np.ndarray, is_doubted: np.ndarray) -> np.ndarray:
        """The labels, with the likeliest other class, or else the consensus, where they are doubted."""
        scores, votes = self.evidence.scores, self.evidence.votes
        if votes is not None:
            return np.where(is_doubted, consensus(scores, votes, self.evidence.prior, self.posterior), labels)
        suggested, rows = labels.copy(), np.flatnonzero(is_doubted)
        suggested[rows] = scores[rows].likeliest(np.where(scores.is_given[:, rows], -1, self.posterior[:, rows]))
        return suggested

    def _error_of(self, labels: np.ndarray) -> np.ndarray:
        error = np.nan if self.checks_to_measure else _error(self.posterior, self.evidence.scores.classes == labels)
        return np.where(self.verified, 0.0, error)

    @cached_property
    def _labelled(self) -> np.ndarray:
        return self.evidence.scores.labels != MISSING

    @cached_property
    def _open(self) -> np.ndarray:
        return self._labelled & ~self.verified

    @cached_property
    def _predicted(self) -> np.ndarray:
        """Each row's posterior, given every answer but its own."""
        evidence, given = self.evidence, self.evidence.scores.labels
        rows = np.sort(self.answers.rows[self._labelled[self.answers.rows]])
        rows = rows[np.sort(np.unique(evidence.grouping.copies[rows], return_index=True)[1])]
        if not len(rows):
            return evidence.posterior
        labels = self.known[rows]
        if n_stand_ins := _stand_ins(len(rows), int((labels == given[rows]).sum())):
            rng = own_rng()
            extra = rng.permutation(np.flatnonzero(self._open))[:n_stand_ins]
            drawn = evidence.scores[extra].draw(evidence.posterior[:, extra], rng)
            rows, labels = np.r_[rows, extra], np.r_[labels, drawn]
        return revised_posterior(evidence, self.kernel or RowKernel(evidence), rows, labels)


def _stand_ins(answers: int, confirmations: int) -> int:
    """How many random rows, answered as the audit expects, stand in for confirmations that have not come.

    Corrections alone would teach that every label is wrong, and some reviewers write nothing where a label is right.
    """
    if not confirmations and answers >= _SUSPICIOUS_RUN:
        return _STAND_INS_PER_CORRECTION * answers
    return max(0, _FIRST_STAND_INS - 2 * confirmations)


def _error(probabilities: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    return (1 - (probabilities * is_given).sum(axis=0, dtype=float)).clip(0, 1)


def _odds_factor(error: np.ndarray, low: float, high: float) -> float:
    """The least change to every row's odds of being wrong that brings the mean of `error` between the bounds."""
    if low <= error.mean() <= high:
        return 1.0
    goal, log_odds = np.clip(np.clip(error.mean(), low, high), 1e-6, 1 - 1e-6), logit(error.clip(1e-7, 1 - 1e-7))
    return float(np.exp(brentq(lambda shift: expit(log_odds + shift).mean() - goal, -40, 40, xtol=1e-3)))


def _conflicts(copies: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero((np.bincount(copies)[copies] > 1) & (labels != MISSING))
    rows = rows[pd.Series(labels[rows]).groupby(copies[rows]).transform("nunique").to_numpy() > 1]
    return [rows[indices] for indices in pd.Series(rows).groupby(copies[rows], sort=False).indices.values()]
