"""What a reviewer's answers add to the evidence on classes."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit

from raoloss.audit.annotator_scores import score_annotators
from raoloss.audit.answer_model import revised_posterior
from raoloss.audit.consensus import consensus
from raoloss.audit.findings import Findings
from raoloss.audit.scores import fitting_rows, posterior
from raoloss.audit.seeds import own_rng
from raoloss.audit.transition import shrunk_transition
from raoloss.labels.codes import MISSING, as_objects, with_gaps

if TYPE_CHECKING:
    from raoloss.audit.evidence import ClassEvidence

_SUSPICIOUS_RUN = 30  # corrections without one confirmation
_STAND_INS_PER_CORRECTION = 4
_FIRST_STAND_INS = 10


@dataclass(frozen=True, eq=False)
class ClassFindings(Findings):
    evidence: "ClassEvidence"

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
        if self.odds_factor != 1:
            revised = posterior(revised, np.where(scores.is_given, np.float32(1), np.float32(self.odds_factor)))
        revised[:, rows] = (scores.classes[:, rows] == self.known[rows]) & np.isfinite(scores.log_odds[:, rows])
        return revised

    @cached_property
    def predicted_error(self) -> np.ndarray:
        return _error(self._predicted, self.evidence.scores.is_given)

    def suggest(self, rows: np.ndarray) -> np.ndarray:
        return self.evidence.classes[self._alternatives(rows)]

    @property
    def disputed(self) -> np.ndarray:
        return self.evidence.scores.predicted != self._codes

    @property
    def doubt(self) -> np.ndarray:
        return 1 - self.posterior.max(axis=0)

    @cached_property
    def fillable(self) -> np.ndarray:
        """A training loop's audit has empty labels, and level scores, for the rows that it has never seen."""
        return (self._codes == MISSING) & self.evidence.scores.log_odds[:-1].any(axis=0)

    @cached_property
    def ambiguity(self) -> np.ndarray:
        """By the lead over the runner-up. The least sure rows would be outliers, which teach less (Settles 2009)."""
        runner_up, best = np.partition(self.posterior, -2, axis=0)[-2:]
        return 1 - best + runner_up

    def choices(self, row: int, n: int) -> list[Any]:
        codes = self.evidence.scores.classes[np.argsort(-self.posterior[:, row], kind="stable"), row]
        return as_objects(self.evidence.classes[list(dict.fromkeys(codes.tolist()))[:n]])

    @cached_property
    def details(self) -> dict[str, np.ndarray]:
        details = {"suggestion_confidence": self._confidence()} if self.fillable.any() else {}
        if self.evidence.votes is not None:
            is_suggested = self.evidence.scores.classes == self._suggested_codes
            error = np.nan if self.checks_to_measure else _error(self.posterior, is_suggested)
            details["consensus_error"] = np.where(self.verified, 0.0, error)
        return details

    def _confidence(self) -> np.ndarray:
        """The chance that the suggestion for each empty label is right, and NaN for the other rows.

        Wrong labels and outcomes of chance look alike. So until the rate is measured, it is the chance that a label
        like the given ones would agree.
        """
        confidence = self.posterior.max(axis=0)
        if self.checks_to_measure:
            rows = fitting_rows(self._codes != MISSING, 1)
            confidence = _platt_scaled(confidence, self.evidence.prior[:, rows].max(axis=0), ~self.disputed[rows])
        return np.where(self.fillable, confidence.clip(1 / self.evidence.scores.n_classes), np.nan)

    @cached_property
    def annotators(self) -> pd.DataFrame | None:
        evidence, measured = self.evidence, not self.checks_to_measure
        if evidence.votes is None or evidence.votes.names is None:
            return None
        return score_annotators(
            evidence.votes, evidence.classes, evidence.scores, self.posterior, self.known, measured, self.predictable
        )

    @property
    def class_fields(self) -> dict[str, Any]:
        scores = self.evidence.scores
        sizes = np.bincount(
            scores.classes.ravel(), (self.posterior * (self._codes != MISSING)).ravel(), scores.n_classes
        )
        return {
            "transition_matrix": shrunk_transition(scores.pair_counts(self.posterior)),
            "class_prior": sizes / sizes.sum(),
            "posterior": None if self.evidence.votes is None else self.posterior,
        }

    @cached_property
    def labels(self) -> np.ndarray:
        return with_gaps(self.evidence.classes, self._codes)

    @cached_property
    def suggested(self) -> np.ndarray:
        """In the classes' own type, which `labels` lose if one is empty."""
        return self.evidence.classes[self._suggested_codes]

    @cached_property
    def flagged(self) -> np.ndarray:
        return (self.error > 0.5) & (self._suggested_codes != self._codes)

    @cached_property
    def _codes(self) -> np.ndarray:
        return np.where(self.verified, self.known, self.evidence.scores.labels)

    @cached_property
    def _suggested_codes(self) -> np.ndarray:
        codes, rows = self._codes.copy(), np.flatnonzero(~(self.error <= 0.5))
        codes[rows] = self._alternatives(rows)
        return codes

    def _alternatives(self, rows: np.ndarray) -> np.ndarray:
        """The likeliest class other than the given one or, with annotators, the consensus."""
        scores, votes = self.evidence.scores, self.evidence.votes
        if votes is not None:
            return consensus(scores, votes, self.evidence.prior, self.posterior)[rows]
        return scores[rows].likeliest(np.where(scores.is_given[:, rows], -1, self.posterior[:, rows]))

    @cached_property
    def _predicted(self) -> np.ndarray:
        """Each row's posterior, given every answer but its own. Answers for empty labels judge no given label."""
        rows, labelled = np.sort(self.answers.rows), self.evidence.labelled
        predicted = self._revised_by(rows[labelled[rows]])
        if labelled[rows].all() or not self.fillable.any():
            return predicted
        return np.where(labelled, predicted, self._revised_by(rows))

    def _revised_by(self, rows: np.ndarray) -> np.ndarray:
        evidence, given = self.evidence, self.evidence.scores.labels
        rows = rows[np.sort(np.unique(evidence.grouping.copies[rows], return_index=True)[1])]
        if not len(rows):
            return evidence.posterior
        labels = self.known[rows]
        if n_stand_ins := _stand_ins(int(evidence.labelled[rows].sum()), int((labels == given[rows]).sum())):
            rng = own_rng()
            extra = rng.permutation(np.flatnonzero(self.unverified))[:n_stand_ins]
            drawn = evidence.scores[extra].draw(evidence.posterior[:, extra], rng)
            rows, labels = np.r_[rows, extra], np.r_[labels, drawn]
        return revised_posterior(evidence, self.kernel or evidence.kernel(), rows, labels, self.answers.slips)


def _stand_ins(answers: int, confirmations: int) -> int:
    """How many random rows, answered as the audit expects, stand in for confirmations that have not come.

    Corrections alone would teach that every label is wrong, and some reviewers write nothing where a label is right.
    """
    if not confirmations and answers >= _SUSPICIOUS_RUN:
        return _STAND_INS_PER_CORRECTION * answers
    return max(0, _FIRST_STAND_INS - 2 * confirmations)


def _platt_scaled(chances: np.ndarray, stated: np.ndarray, came_true: np.ndarray) -> np.ndarray:
    """`chances`, mapped so that the `stated` ones best foretell what `came_true`. Their order stays."""
    new, seen = (logit(one.astype(float).clip(1e-6, 1 - 1e-6)) for one in (chances, stated))

    def cost(line: np.ndarray) -> float:
        return np.logaddexp(0, np.where(came_true, -1, 1) * np.polyval(line, seen)).sum() + line @ line / 8

    return expit(np.polyval(minimize(cost, np.array([1.0, 0.0]), bounds=[(0.01, None), (None, None)]).x, new))


def _error(probabilities: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    return (1 - (probabilities * is_given).sum(axis=0, dtype=float)).clip(0, 1)
