"""Votes that follow from the features, as a rule's do, and as consistent mistakes do.

A model of the consensus learns whichever side of such a dispute is the easier to learn, and then vouches for it. So
each busy annotator gets a quick model of their own. Votes that it nearly always foretells are a rule's, and are no
witness where anyone else has voted. Any dissent that it foretells casts doubt on the consensus.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from raoloss.audit.evidence import Evidence
from raoloss.audit.scores import Scores, posterior
from raoloss.classifier.jobs import train
from raoloss.classifier.learners.designs import Designs
from raoloss.classifier.method import Method
from raoloss.classifier.problem import Problem
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

_MOST_TESTED, _LEAST_COVERAGE, _FEWEST_ROWS = 4, 0.25, 30
_MOST_VOTES_A_ROW = 4  # among more, one opinion decides little
_MOST_TRAINED_ROWS = 5_000
# A quick model foretells all but this share of a rule's votes, and errs less on them than on a rival's.
_RULE_ERROR, _OF_RIVALS_ERROR = 0.2, 0.8
_LEAST_KAPPA = 0.3  # between a rival's votes and their model's, so that a spammer is no rival
_FEWEST_DISPUTES, _PARTIALITY = 20, 0.2
# The share of the rows on which the consensus is expected to err consistently, and the most doubt that dissent casts.
_CONSISTENT_MISTAKES, _MOST_DOUBT = 0.05, 0.45


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    votes: Votes
    by_rule: np.ndarray
    """The mask of the votes that a rule has cast."""
    foretold: np.ndarray
    """The mask of the votes that a model of their annotator alone predicts. Those of a rule are among them."""

    @classmethod
    def find(cls, problem: Problem, method: Method, votes: Votes) -> "SecondOpinions":
        by_rule, foretold = np.zeros((2, len(votes)), bool)
        busiest = _busiest(problem, votes)
        if not busiest:
            return cls(votes, by_rule, foretold)
        masks = [*(votes.annotators == one for one in busiest), ~np.isin(votes.annotators, busiest)]
        *models, of_rest = (_OwnModel.fit(problem, method, votes[mask]) for mask in masks)
        rivals = [model for model in (*models, of_rest) if model]
        for mask, model in zip(masks, models, strict=False):
            if model:
                by_rule |= mask & any(map(model.is_rule_beside, rivals))
                foretold |= mask & (model.predicted[votes.rows] == votes.labels)
        return cls(votes, by_rule, foretold | by_rule)

    @cached_property
    def witnesses(self) -> Votes:
        """The votes to train on, and to weigh by their annotators' matrices."""
        return self.votes[~(self.by_rule & self._has_person[self.votes.rows])] if self.by_rule.any() else self.votes

    def added_to(self, evidence: Evidence) -> Evidence:
        """From the evidence of the `witnesses` to that of all the votes."""
        if not self.foretold.any():
            return evidence
        votes = self.votes
        scores = replace(evidence.scores.including(votes.rows, votes.labels), labels=votes.majority)
        chances = self._beside_rules(scores, evidence.posterior) if self.by_rule.any() else evidence.posterior
        least = scores.vote_counts(replace(votes, weights=votes.weights * self._doubts(scores.likeliest(chances))))
        doubt = (least - chances).clip(0) / (1 - np.minimum(chances, least))
        return replace(evidence, scores=scores, posterior=(1 - doubt.sum(axis=0)) * chances + doubt, votes=votes)

    def _doubts(self, consensus: np.ndarray) -> np.ndarray:
        """For each vote, the chance that its class is given at least."""
        votes, others = self.votes, self.votes.per_row[self.votes.rows] - 1
        dissents = self.foretold & (others > 0.5) & (consensus[votes.rows] != votes.labels)
        # The more often someone dissents, and the more votes stand against them, the less each dissent means.
        rates = np.bincount(votes.annotators, dissents) / np.bincount(votes.annotators, others > 0.5).clip(1)
        doubts = (_CONSISTENT_MISTAKES / (_CONSISTENT_MISTAKES + rates)).clip(0, _MOST_DOUBT)[votes.annotators]
        is_even = ~self.by_rule & (others < 1.5)  # one word against another
        return (dissents * np.where(is_even, _MOST_DOUBT, doubts / others.clip(1))).astype(np.float32)

    def _beside_rules(self, scores: Scores, chances: np.ndarray) -> np.ndarray:
        """In as far as the model has learnt from rules alone, it is no judge. People's votes then stand.

        Where no person has voted, a rule's label means what it has meant on the other rows.
        """
        rules, people = self.votes[self.by_rule], self.votes[~self.by_rule]
        checked, size = rules[self._has_person[rules.rows]], scores.n_classes
        by_people = posterior(scores.vote_counts(people), np.ones(1, np.float32))
        pairs = checked.labels.astype(np.intp) * size + scores.classes[:, checked.rows]
        meanings = np.bincount(pairs.ravel(), by_people[:, checked.rows].ravel(), size**2).reshape(size, size)
        meanings = posterior(meanings.T + np.eye(size), np.ones(1))  # [true, the rule's label]
        by_rules = rules.sum_by_row(meanings[scores.classes[:, rules.rows], rules.labels])
        stated = np.where(self._has_person, by_people, posterior(by_rules, np.isfinite(scores.log_odds)))
        is_voted = self.votes.per_row > 0
        share = np.float32(1 - self._has_person[is_voted].mean()) * is_voted
        return (1 - share) * chances + share * stated

    @cached_property
    def _has_person(self) -> np.ndarray:
        return self.votes[~self.by_rule].per_row > 0


def _busiest(problem: Problem, votes: Votes) -> list[int]:
    """The annotators whose votes are enough to sway the model, if rows have few votes."""
    if votes.has_several.sum() < _FEWEST_ROWS or votes.per_row[problem.trained].mean() > _MOST_VOTES_A_ROW:
        return []
    tested = (problem.weights[votes.rows] > 0) & ~votes.by_narrow_rule  # any model foretells a rule of one class
    counts = np.bincount(votes.annotators[tested], minlength=votes.n_annotators)
    ranked = np.argsort(-counts, kind="stable")[:_MOST_TESTED]
    return ranked[counts[ranked] >= _LEAST_COVERAGE * len(problem.trained)].tolist()


@dataclass(frozen=True, eq=False)
class _OwnModel:
    """Some annotators' labels, and what a quick model of those alone predicts out of fold."""

    labels: np.ndarray
    predicted: np.ndarray
    error: float
    kappa: float

    @classmethod
    def fit(cls, problem: Problem, method: Method, votes: Votes) -> "_OwnModel | None":
        """None if there is too little to train on."""
        rows = np.flatnonzero((votes.per_row > 0) & (problem.weights > 0))
        weights = np.zeros_like(problem.weights)
        weights[np.random.default_rng(problem.seed).permutation(rows)[:_MOST_TRAINED_ROWS]] = 1
        if len(rows) < _FEWEST_ROWS or not (problem.folds.training @ weights).all():
            return None
        own = replace(problem, labels=votes.majority, weights=weights)
        candidates = train(own, replace(method, estimators=()).quick_learners(Designs(own)))
        predicted = max((one.out_of_fold for one in candidates), key=own.agreement).argmax(axis=1)
        error = float(np.mean(predicted[rows] != own.labels[rows]))
        given, guessed = (np.bincount(one[rows], minlength=own.n_classes) for one in (own.labels, predicted))
        return cls(own.labels, predicted, error, 1 - error / (1 - given @ guessed / len(rows) ** 2 + 1e-9))

    def is_rule_beside(self, rival: "_OwnModel") -> bool:
        """Good votes on clear classes are foretold too. But where they are disputed, both models side with them."""
        disputed = (self.labels != rival.labels) & (self.labels != MISSING) & (rival.labels != MISSING)
        by_chance = 2 * np.sqrt((self.error + rival.error) / np.sum(self.labels != MISSING))
        is_simpler = self.error <= min(_RULE_ERROR, _OF_RIVALS_ERROR * rival.error, rival.error - by_chance)
        if not is_simpler or rival.kappa < _LEAST_KAPPA or disputed.sum() < _FEWEST_DISPUTES:
            return False
        own, rivals = (np.mean(one.predicted[disputed] == self.labels[disputed]) for one in (self, rival))
        return bool(own - rivals > _PARTIALITY)
