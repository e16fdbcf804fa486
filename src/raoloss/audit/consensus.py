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
_SETTLED = 1e-3  # the mean change in a row's posterior
_ALL_MISLED = 0.2  # times the correlation of errors, the share of rows that every annotator takes for another class
_TEMPERING = 0.9  # the model has learnt from the same people, so it is no fully independent witness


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
    for number in range(_MOST_ROUNDS):
        if number == _CORRELATION_ROUND:
            annotators.fit_correlation(chances)
        likelihood = annotators.refit(chances, finds_echoes=number >= _ROUGH_ROUNDS)
        beliefs = scores.beliefs(fit_inverse_temperature(sample, VoteNoise(likelihood[:, rows])))
        prior = scores.trusted(beliefs, trust)
        change = posterior(prior, likelihood) - chances
        chances += _STEP * change
        if number > _CORRELATION_ROUND and np.abs(change).sum(axis=0).mean() < _SETTLED:
            break
    misled = (
        _ALL_MISLED * annotators.correlation * has_several.astype(np.float32)
    )  # a lone vote's own matrix already holds such errors
    likelihood = (1 - misled) * likelihood + misled * _if_misled(scores, likelihood, annotators)
    return beliefs, posterior(prior**_TEMPERING, likelihood**_TEMPERING)


def _if_misled(scores: Scores, likelihood: np.ndarray, annotators: AnnotatorModel) -> np.ndarray:
    """The likelihood of the votes if all annotators saw one other class, drawn as the crowd's errors are."""
    errors = annotators.crowd * (1 - np.eye(scores.n_classes))
    errors = (errors / errors.sum(axis=1, keepdims=True)).astype(np.float32)
    of_seen = likelihood * np.isfinite(scores.log_odds)
    return np.stack([(errors[true, scores.classes] * of_seen).sum(axis=0) for true in scores.classes])
