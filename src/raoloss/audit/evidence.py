"""All that the scores and the given classes show."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.audit.answers import Answers
from raoloss.audit.consensus import weigh_votes
from raoloss.audit.findings import NO_ANSWERS, Evidence, Grouping
from raoloss.audit.inference import ClassFindings
from raoloss.audit.noise_model import TransitionNoise, estimate_noise, fit_inverse_temperature
from raoloss.audit.row_kernel import RowKernel, sparse_rows
from raoloss.audit.scores import Scores, fitting_rows, posterior
from raoloss.audit.signal import chance_of_signal
from raoloss.audit.soft_labels import weigh_soft_labels
from raoloss.audit.target import Target, target_class
from raoloss.labels.codes import MISSING, as_objects, encode, with_gaps
from raoloss.labels.spelling import spelling_key
from raoloss.labels.votes import Votes

# Some labels are guesses, which lean to the common classes. No matrix shows them, as they fall on unclear rows.
_GUESSED_SHARE = 0.03
_MODEL_FAILS = 0.02  # the share of rows on which even a good model's scores must not outweigh many votes
_GROUPS_TO_KNOW_A_CLASS = 7
_NEW_CLASS_CHANCE = 0.01
_SCORE_PARTS = ("labels", "classes", "log_odds", "tail")
_VOTE_PARTS = ("rows", "annotators", "labels", "weights")


@dataclass(frozen=True, eq=False)
class ClassEvidence(Evidence):
    classes: np.ndarray
    scores: Scores
    prior: np.ndarray
    """P(true class | features), over the shortlist."""
    posterior: np.ndarray
    """P(true class | features, given label), over the shortlist."""
    target: Target = field(init=False)
    given: np.ndarray = field(init=False)

    def __post_init__(self) -> None:
        vars(self).update(target=target_class("class")(names=self.classes))
        vars(self).update(given=with_gaps(self.classes, self.scores.labels))

    def findings(self, answers: Answers = NO_ANSWERS, kernel: RowKernel | None = None) -> ClassFindings:
        return ClassFindings(self, answers, kernel)

    @property
    def outline(self) -> sparse.csr_matrix:
        return sparse_rows(self.prior.T, self.scores.classes.T, self.scores.n_classes)

    def out_of_fold(self, rows: np.ndarray) -> np.ndarray:
        return self.scores[rows].by_class(self.prior[:, rows]).T

    def true_labels(self, rows: np.ndarray) -> np.ndarray:
        return self.scores[rows].by_class(self.posterior[:, rows]).T

    @cached_property
    def labelled(self) -> np.ndarray:
        return self.scores.labels != MISSING

    @property
    def strata(self) -> np.ndarray:
        return self.scores.labels

    def with_answers(self, values: list[Any]) -> tuple["ClassEvidence", np.ndarray]:
        """A class that the data lacks is added, in the spelling that it first has."""
        codes, new = {name: code for code, name in enumerate(as_objects(self.classes))}, dict[str, Any]()
        for value in values:
            if value not in codes:
                first = new.setdefault(spelling_key(value), value)
                codes[value] = codes.get(first, len(self.classes) + len(new) - 1)
        return self._with_new_classes(list(new.values())), np.array([codes[value] for value in values], np.intp)

    def judge(self, given: np.ndarray, predictions: np.ndarray) -> "ClassEvidence":
        """By the noise that these rows show."""
        scores = Scores.from_probabilities(predictions, encode(given, self.classes)[1])
        familiarity = class_familiarity(self.scores.labels, self.grouping.groups, len(self.classes))
        prior, judged = self._noise.weigh(scores, familiarity[scores.labels + 1])
        return ClassEvidence(
            self.classes, scores, prior, judged, signal=self.signal, grouping=Grouping.none(len(given))
        )

    def to_state(self) -> dict[str, Any]:
        """Classes and annotators become texts."""
        state = {name: getattr(self.scores, name) for name in _SCORE_PARTS} | vars(self.grouping)
        state |= {"beliefs": self.prior, "posterior": self.posterior, "signal": float(self.signal)}
        if (votes := self.votes) is not None:
            assert votes.names is not None, "a file's annotators have names"
            state |= {f"vote_{name}": getattr(votes, name) for name in _VOTE_PARTS}
            state["annotators"] = [str(name) for name in votes.names.tolist()]
        return state | {"class_names": [str(name) for name in self.classes.tolist()]}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        classes, votes = np.array(state["class_names"], dtype=object), None
        scores = Scores(**{name: state[name] for name in _SCORE_PARTS}, n_classes=len(classes))
        if "annotators" in state:
            parts = {name: state[f"vote_{name}"] for name in _VOTE_PARTS}
            votes = Votes(**parts, names=np.array(state["annotators"], dtype=object), n_rows=len(scores))
        common = {"signal": state["signal"], "grouping": Grouping(state["copies"], state["groups"]), "votes": votes}
        return cls(classes, scores, state["beliefs"], state["posterior"], **common)

    @cached_property
    def _noise(self) -> "NoiseFit":
        return NoiseFit.of(self.scores, self.grouping.groups)

    def _with_new_classes(self, names: list[Any]) -> "ClassEvidence":
        if not names:
            return self
        every = [*as_objects(self.classes), *names]
        keeps_type = self.classes.dtype != object and len({type(name) for name in every}) == 1
        new = np.full((len(names), len(self.scores)), _NEW_CLASS_CHANCE, np.float32)
        return replace(
            self,
            classes=np.array(every, dtype=None if keeps_type else object),
            scores=self.scores.with_new_classes(len(names)),
            prior=np.vstack([new, self.prior]),
            posterior=np.vstack([new, self.posterior]),
        )


@dataclass(frozen=True, eq=False)
class NoiseFit:
    """What some rows show of the noise and of the scores. It can judge any other rows that were scored alike."""

    signal: float
    noise: TransitionNoise
    inverse_temperature: float
    label_counts: np.ndarray

    @classmethod
    def of(
        cls, scores: Scores, groups: np.ndarray, usable: np.ndarray | None = None, features: Any = None, **options: Any
    ) -> "NoiseFit":
        """From the `usable` rows. `features` is a matrix, and `options` are those of `estimate_noise`."""
        rows = fitting_rows(scores.labels != MISSING if usable is None else usable, scores.n_classes)
        sample = scores[rows]
        signal = chance_of_signal(sample, groups[rows], features, rows)
        noise = estimate_noise(sample, groups[rows], **options)
        return cls(signal, noise, fit_inverse_temperature(sample, noise), scores.label_counts)

    def weigh(self, scores: Scores, familiarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prior and the posterior. In as far as the model is unfit to judge a row, its label stands."""
        prior, trust = scores.prior(self.inverse_temperature), self.signal * familiarity.astype(np.float32)
        judged = trust * posterior(prior, self.noise.likelihood(scores)) + (1 - trust) * scores.is_given
        balanced = posterior(prior, (1 / (self.label_counts + 1)).astype(np.float32)[scores.classes])
        mixed = (1 - _GUESSED_SHARE) * judged + _GUESSED_SHARE * balanced
        return prior, np.where(scores.labels == MISSING, prior / prior.sum(axis=0), mixed)


def weigh_labels(
    classes: np.ndarray,
    scores: Scores,
    grouping: Grouping,
    *,
    familiarity: np.ndarray | None = None,
    index: pd.Index | None = None,
    votes: Votes | None = None,
    **options: Any,
) -> ClassEvidence:
    """Estimate the noise, with the `options` of `NoiseFit.of`, and judge every label by it.

    With `votes`, the labels of `scores` are their majority, and the annotators are the noise model. `familiarity` is
    the chance that the model knows each row's class. By default, the model is taken to have learnt from these rows.
    """
    fit = NoiseFit.of(scores, grouping.groups, **options)
    if votes is not None:
        scores = scores.including(votes.rows, votes.labels)
    if familiarity is None:
        familiarity = class_familiarity(scores.labels, grouping.groups, scores.n_classes)[scores.labels + 1]
    prior, judged = fit.weigh(scores, familiarity)
    if votes is not None:
        trust = (1 - _MODEL_FAILS) * (fit.signal * familiarity.astype(np.float32))
        prior, judged = _vote_posterior(scores, votes, fit.noise.transition, prior, judged, trust)
    return ClassEvidence(classes, scores, prior, judged, signal=fit.signal, grouping=grouping, index=index, votes=votes)


def weigh_votes_alone(classes: np.ndarray, votes: Votes, index: pd.Index | None = None) -> ClassEvidence:
    """The evidence where there is no model, so that annotators are judged by each other only."""
    labels = votes.majority
    shares = np.bincount(labels[labels != MISSING], minlength=len(classes)) + np.float32(1)
    scores = Scores.from_probabilities(np.broadcast_to(shares, (votes.n_rows, len(classes))), labels)
    scores = scores.including(votes.rows, votes.labels)
    start = np.where(labels == MISSING, scores.prior(), scores.is_given)
    trust = np.zeros(len(labels), np.float32)
    prior, judged = _vote_posterior(scores, votes, np.eye(len(classes)), scores.prior(), start, trust)
    grouping = Grouping.none(len(labels))
    return ClassEvidence(classes, scores, prior, judged, signal=0.0, grouping=grouping, index=index, votes=votes)


def _vote_posterior(
    scores: Scores, votes: Votes, transition: np.ndarray, prior: np.ndarray, start: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The prior and the posterior. `transition`, `prior` and the posterior `start` are of the majority alone."""
    if votes.names is None:
        return weigh_soft_labels(scores, votes, transition, trust)
    return prior, weigh_votes(scores, votes, prior, start, trust)


def class_familiarity(labels: np.ndarray, groups: np.ndarray, n_classes: int) -> np.ndarray:
    """The chance that a model of these rows has seen enough of each class to know it. The first place is no label."""
    width = n_classes + 1
    sizes = np.bincount(pd.unique(groups.astype(np.int64) * width + labels + 1) % width, minlength=width)
    enough = min(_GROUPS_TO_KNOW_A_CLASS, (groups.max() + 1) / 3)  # a few large groups, such as sites, are enough too
    return -np.expm1(-np.square(sizes / enough)).astype(np.float32)
