"""Each row's true class, from its annotators' votes and from what a model makes of its features."""

from dataclasses import dataclass

import numpy as np

from raoloss.audit.annotator_model import AnnotatorModel
from raoloss.audit.noise_model import fit_inverse_temperature
from raoloss.audit.scores import Scores, fitting_rows, posterior
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

_MOST_ROUNDS = 18
_ROUGH_ROUNDS = 4  # while the matrices are rough, a good model foretells any good annotator better
_CORRELATION_ROUND = 11  # it is fitted once, since a higher one would lead to a posterior that shows a higher one
_STEP = 0.7  # full steps can swing for ever, as all rows move at once
_STEPS_FOR_MISTAKES = 3  # in each round; they are cheap, and settle slowly
_SETTLED = 1e-3  # the mean change in a row's posterior
_ALL_MISLED = 0.2  # times the correlation of errors, the share of rows that every annotator takes for another class
_ROWS_TO_CORRECT_A_CLASS = 10  # the strength of the prior that the model is as right as it says


@dataclass(frozen=True, eq=False)
class VoteNoise:
    """The noise model of annotators, for the rows and shortlists that `table` was worked out for."""

    table: np.ndarray

    def likelihood(self, scores: Scores) -> np.ndarray:
        return self.table


def weigh_votes(scores: Scores, votes: Votes, start: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """P(true class | features) and P(true class | features, votes), both over the shortlist.

    Args:
        scores: With the majority for labels, and with the classes that were voted for in the shortlists.
        votes: The annotators' answers.
        start: A first posterior for the rows that have one vote at most. The others start from their vote shares.
        trust: For each row, the chance that the model is fit to judge it. If it is not, only the classes' sizes count.
    """
    annotators, has_several = AnnotatorModel(votes, scores), votes.has_several
    rows = fitting_rows(scores.labels != MISSING, scores.n_classes)
    sample, shares = scores[rows], posterior(scores.vote_counts(votes), np.ones(1, np.float32))
    chances = np.where(has_several, shares, start).astype(np.float32)
    mistakes = _ModelMistakes(scores, has_several, chances)
    for number in range(_MOST_ROUNDS):
        if number == _CORRELATION_ROUND:
            annotators.fit_correlation(chances)
        likelihood = annotators.refit(chances, finds_echoes=number >= _ROUGH_ROUNDS)
        noise = VoteNoise(mistakes.likelihood(likelihood)[:, rows])
        beliefs = scores.beliefs(fit_inverse_temperature(sample, noise))
        for _ in range(_STEPS_FOR_MISTAKES):
            prior = scores.trusted(mistakes.corrected(beliefs), trust)
            mistakes.refit(trust * likelihood / (prior * likelihood).sum(axis=0))
        change = posterior(prior, likelihood) - chances
        chances += _STEP * change
        if number > _CORRELATION_ROUND and np.abs(change).sum(axis=0).mean() < _SETTLED:
            break
    # A lone vote's own matrix already holds the errors that all would share.
    misled = _ALL_MISLED * annotators.correlation * has_several.astype(np.float32)
    likelihood = (1 - misled) * likelihood + misled * _if_misled(scores, likelihood, annotators)
    # The model has learnt from the same people, so the two witnesses err together as annotators do.
    weight = 1 / (1 + annotators.correlation)
    return beliefs, posterior(prior**weight, likelihood**weight)


class _ModelMistakes:
    """The chance, for each [predicted, true] pair, that a row's class is that one whatever the scores say.

    Trained on its own consensus, a model grows sure of classes that the features cannot tell apart, and the annotators
    would get the blame. Only rows with several votes can show that: there, they agree with each other against it.
    """

    def __init__(self, scores: Scores, has_several: np.ndarray, chances: np.ndarray) -> None:
        self._size, self._counted = scores.n_classes**2, has_several
        self._pairs = scores.predicted.astype(np.intp) * scores.n_classes + scores.classes
        n_rows = np.bincount(scores.predicted, has_several, scores.n_classes) + _ROWS_TO_CORRECT_A_CLASS
        self._per_row = (np.isfinite(scores.log_odds) / n_rows[scores.predicted]).astype(np.float32)
        self._chances = self._pooled(chances) / 2  # (shortlist, rows)

    def corrected(self, beliefs: np.ndarray) -> np.ndarray:
        return (1 - self._chances.sum(axis=0)) * beliefs + self._chances

    def likelihood(self, of_true: np.ndarray) -> np.ndarray:
        """From the likelihood of each true class to that of each class that the scores stand for."""
        return (1 - self._chances.sum(axis=0)) * of_true + (self._chances * of_true).sum(axis=0)

    def refit(self, gains: np.ndarray) -> None:
        """One step of EM. `gains` are the factors by which the votes have changed each class's chance."""
        self._chances = self._pooled(self._chances * gains)

    def _pooled(self, shares: np.ndarray) -> np.ndarray:
        counts = np.bincount(self._pairs.ravel(), (shares * self._counted).ravel(), self._size)
        return counts.astype(np.float32)[self._pairs] * self._per_row


def _if_misled(scores: Scores, likelihood: np.ndarray, annotators: AnnotatorModel) -> np.ndarray:
    """The likelihood of the votes if all annotators saw one other class, drawn as the crowd's errors are."""
    errors = annotators.crowd * (1 - np.eye(scores.n_classes))
    errors = (errors / errors.sum(axis=1, keepdims=True)).astype(np.float32)
    of_seen = likelihood * np.isfinite(scores.log_odds)
    return np.stack([(errors[true, scores.classes] * of_seen).sum(axis=0) for true in scores.classes])
