"""What each kind of target supplies for a review, and what is worked out from that alike for all of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.answers import Answers
from raoloss.audit.rate import CHECKS_TO_MEASURE, least_upper_bound, odds_factor, wrong_label_bounds
from raoloss.audit.result import LabelAudit
from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.target import Target, target_from_state
from raoloss.labels.codes import as_objects, is_missing
from raoloss.labels.votes import Votes

_LEAST_SIGNAL = 0.45  # below it, no error probability reaches ½
NO_ANSWERS = Answers()


@dataclass(frozen=True, eq=False)
class Grouping:
    """Two numbers for each row. Rows that share one are not independent."""

    copies: np.ndarray
    """Shared by the copies of a row."""
    groups: np.ndarray
    """Shared by copies too, and by the rows of one customer or subject."""

    @classmethod
    def none(cls, n_rows: int) -> "Grouping":
        return cls(np.arange(n_rows), np.arange(n_rows))


@dataclass(frozen=True, eq=False, kw_only=True)
class Evidence(ABC):
    """All that the labels and a model's predictions show. A reviewer's answers start from here.

    The fields that a kind adds are numeric arrays or JSON values, so that the evidence file can hold them.
    """

    target: Target
    given: np.ndarray
    """Each row's value, as first given."""
    signal: float
    """The chance that the features predict the label."""
    grouping: Grouping
    index: pd.Index | None = None
    read_features: Callable[[Any], Any] | None = None
    """How the model that gave the predictions turns `X` into `Features`, if it is ours."""
    votes: Votes | None = None
    """What annotators said, if the given labels are their majority."""

    @abstractmethod
    def findings(self, answers: Answers = NO_ANSWERS, kernel: RowKernel | None = None) -> "Findings": ...

    @property
    @abstractmethod
    def outline(self) -> np.ndarray | sparse.csr_matrix:
        """What the model says of each row, as numbers of at least 0 and of shape (rows, k)."""

    @abstractmethod
    def out_of_fold(self, rows: np.ndarray) -> np.ndarray:
        """The predictions for these rows, as `Target.weigh` takes them. They stand in for a model that saw the rows."""

    def true_labels(self, rows: np.ndarray) -> np.ndarray:
        """What these rows' true labels seem to be, in the form of `out_of_fold`."""
        return self.out_of_fold(rows)

    def __len__(self) -> int:
        return len(self.given)

    @cached_property
    def labelled(self) -> np.ndarray:
        return ~is_missing(self.given)

    @property
    def strata(self) -> np.ndarray:
        """A number for each row, from 0, or −1. Rows that share one tend to go wrong alike, as those of a class do."""
        return np.zeros(len(self), np.intp)

    def kernel(self, dense: np.ndarray | None = None, wide: sparse.csr_matrix | None = None) -> RowKernel:
        """Which rows are alike: by their features, or else by what the model says of them."""
        return RowKernel(self.strata, self.outline, dense, wide)

    def with_answers(self, values: list[Any]) -> tuple["Evidence", np.ndarray]:
        """The evidence with room for these values, and the values as `Answers.labels` holds them."""
        return self, np.fromiter(values, self.given.dtype)

    def judge(self, given: np.ndarray, predictions: np.ndarray) -> "Evidence":
        """The evidence on other rows of the same data, from the same model."""
        return self.target.weigh(given, predictions, Grouping.none(len(given)))

    def to_state(self) -> dict[str, Any]:
        """Numeric arrays and JSON values, by name."""
        codes, texts = pd.factorize(self.target.texts(self.given))
        state = {"target": self.target.to_state(), "given": codes, "given_texts": list(texts), **vars(self.grouping)}
        return state | {"signal": float(self.signal)} | {name: getattr(self, name) for name in self._own_fields()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        target, grouping = target_from_state(state["target"]), Grouping(state["copies"], state["groups"])
        given, own = target.parsed(state["given_texts"])[state["given"]], cls._own_fields()
        return cls(target=target, given=given, signal=state["signal"], grouping=grouping, **{n: state[n] for n in own})

    @classmethod
    def _own_fields(cls) -> list[str]:
        return [one.name for one in fields(cls)[len(fields(Evidence)) :]]


@dataclass(frozen=True, eq=False)
class Findings(ABC):
    """What the evidence and a reviewer's answers show. It depends on nothing else, so it is made anew for each answer.

    A kind supplies `predicted_error` and `suggest`, and may override the members from `disputed` to `class_fields`.
    """

    evidence: Evidence
    answers: Answers = field(default_factory=Answers)
    kernel: RowKernel | None = None

    @property
    @abstractmethod
    def predicted_error(self) -> np.ndarray:
        """The chance that each given label is wrong, given every answer but the row's own."""

    @abstractmethod
    def suggest(self, rows: np.ndarray) -> np.ndarray:
        """The best value for each of `rows`, supposing that its label is wrong or empty."""

    @property
    def disputed(self) -> np.ndarray:
        """A mask of the rows for which the model predicts something else than their label."""
        return np.zeros(len(self.evidence), bool)

    @property
    def doubt(self) -> np.ndarray:
        """How unsure each row's true label is, from 0 to 1. The more so, the more its answer teaches."""
        return np.zeros(len(self.evidence))

    @property
    def fillable(self) -> np.ndarray:
        """A mask of the rows that have no label and no answer, but a prediction."""
        return ~self.evidence.labelled & ~self.verified

    @property
    def ambiguity(self) -> np.ndarray:
        """How close a call each row's suggestion is, from 0 to 1. It decides which empty labels to ask for first."""
        return self.doubt

    def choices(self, row: int, n: int) -> list[Any]:
        """Up to `n` values to offer to a reviewer, the best first."""
        return as_objects(self.suggest(np.array([row])))[:n]

    @property
    def details(self) -> dict[str, np.ndarray]:
        """Further columns of the audit, each of shape (rows,)."""
        return {}

    @property
    def figures(self) -> dict[str, Any]:
        """JSON values that describe the errors as a whole."""
        return {}

    @property
    def remarks(self) -> list[str]:
        """Sentences to put under the verdict."""
        return []

    @property
    def annotators(self) -> pd.DataFrame | None:
        return None

    @property
    def class_fields(self) -> dict[str, Any]:
        """The fields of the audit that only classes have."""
        return {}

    @cached_property
    def labels(self) -> np.ndarray:
        """The given values, with the answers in their place."""
        labels = self.evidence.given.copy()
        labels[self.answers.rows] = self.answers.labels
        return labels

    @cached_property
    def verified(self) -> np.ndarray:
        verified = np.zeros(len(self.evidence), bool)
        verified[self.answers.rows] = True
        return verified

    @cached_property
    def unverified(self) -> np.ndarray:
        """A mask of the rows that have a label which nobody has checked."""
        return self.evidence.labelled & ~self.verified

    @cached_property
    def changed(self) -> np.ndarray:
        """A mask of the rows whose label an answer has shown to be wrong."""
        changed = self.verified & self.evidence.labelled
        if changed.any():
            changed[changed] = ~self.evidence.target.agrees(self.evidence.given[changed], self.labels[changed])
        return changed

    @cached_property
    def checks_to_measure(self) -> int:
        sample = self.answers.sample
        checks = int(self.verified[sample].sum())
        # A sample that is mostly unanswered has left out the rows that were hard to judge, or not worth judging.
        needed = max(CHECKS_TO_MEASURE, (len(sample) + 1) // 2) - checks
        return max(0, min(needed, int(self.unverified.sum())))

    @cached_property
    def interval(self) -> tuple[float, float]:
        """For the share of the unanswered labels that are wrong."""
        if not self.unverified.any():
            return 0.0, 0.0
        labelled = self.evidence.labelled
        least, most = self.changed[labelled], (self.changed | self.unverified)[labelled]
        sample = (np.cumsum(labelled) - 1)[self.answers.sample]
        counts = wrong_label_bounds(self.predicted_error[labelled], sample, least, most)
        low, high = ((np.array(counts) - least.sum()) / self.unverified.sum()).clip(0, 1).tolist()
        # Errors that were found as suspects can use up the whole bound, but they say nothing of the rows left.
        return low, max(low, high, least_upper_bound(len(sample)))

    @cached_property
    def odds_factor(self) -> float:
        """What every row's odds of being wrong must be multiplied by, for their mean to lie in the interval."""
        if self.checks_to_measure or not self.unverified.any():
            return 1.0
        return odds_factor(self.predicted_error[self.unverified], *self.interval)

    @cached_property
    def error(self) -> np.ndarray:
        """The chance that each label is wrong, after all that is known: 0 if it is verified, and NaN if it is empty."""
        error = self.odds_factor * self.predicted_error / (1 + (self.odds_factor - 1) * self.predicted_error)
        return np.where(self.verified, 0, np.where(self.evidence.labelled, error, np.nan))

    @cached_property
    def suggested(self) -> np.ndarray:
        """The labels, with a suggestion in the place of each that is probably wrong, or empty."""
        suggested, rows = self.labels.copy(), np.flatnonzero(~(self.error <= 0.5))
        if len(rows):
            suggested[rows] = self.suggest(rows)
        return suggested

    @cached_property
    def flagged(self) -> np.ndarray:
        return (self.error > 0.5) & (self.suggested != self.labels)

    @property
    def predictable(self) -> bool:
        return bool(self.evidence.signal > _LEAST_SIGNAL)

    @property
    def audit(self) -> LabelAudit:
        evidence, has_label = self.evidence, ~np.isnan(self.error)
        rate = float(self.error[self.unverified].mean()) if self.unverified.any() else 0.0
        common = {
            "target": evidence.target,
            "given_label": self.labels,
            "suggested_label": self.suggested,
            "error_probability": self.error,
            "flagged": self.flagged,
            "hard": has_label & ~self.flagged & self.disputed & self.predictable,
            "verified": self.verified,
            "noise_rate": np.nan if self.checks_to_measure else rate,
            "noise_rate_interval": (min(rate, self.interval[0]), max(rate, self.interval[1])),
            "index": evidence.index,
            "measured": not self.checks_to_measure,
            "checks_to_measure": self.checks_to_measure,
            "predictable": self.predictable,
            "conflicts": self._conflicts(has_label),
            "findings": self,
        }
        return LabelAudit(**common | self.class_fields)

    def _conflicts(self, has_label: np.ndarray) -> list[np.ndarray]:
        copies = self.evidence.grouping.copies
        rows = np.flatnonzero((np.bincount(copies)[copies] > 1) & has_label)
        if not len(rows):
            return []
        firsts = pd.Series(rows).groupby(copies[rows]).transform("first").to_numpy()
        differ = ~self.evidence.target.agrees(self.labels[firsts], self.labels[rows])
        rows = rows[np.isin(firsts, firsts[differ])]
        return [rows[indices] for indices in pd.Series(rows).groupby(copies[rows], sort=False).indices.values()]
