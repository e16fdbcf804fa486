"""Each row's true class, from its annotators' votes and from what a model makes of its features.

Votes cannot show a mistake that the annotators share, nor one that the model has learnt from them. The posterior may
therefore be sure and wrong, and the majority stands unless the posterior is clearly against it.
"""

import numpy as np

from raoloss.audit.annotator_model import AnnotatorModel
from raoloss.audit.scores import Scores, posterior
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

_ROUNDS = 6  # with more, the classes drift towards whatever else makes votes agree
_ROUGH_ROUNDS = 2  # while the matrices are rough, a good model foretells any good annotator better
_STEP = 0.7  # full steps can swing for ever, as all rows move at once
_STEPS_FOR_MISTAKES = 3  # in each round; they are cheap, and settle slowly
_ROWS_TO_CORRECT_A_CLASS = 10  # the strength of the prior that the model is as right as it says
_EARNING_KAPPAS = (0.25, 0.6)  # between these values of its agreement with the majority, a model earns its say
_DOMINANT_SHARES = (0.25, 0.45)  # of all votes; the mistakes of so busy a source do not average out
# The log-odds that it takes to overrule the majority: as a rule, where a source dominates, and for soft labels.
_MARGIN, _WIDEST_MARGIN, _SOFT_MARGIN = 2.0, 5.0, 0.5
_EARNED_FACTOR, _MARGIN_IF_UNANIMOUS = 0.2, 1.0  # with a model that has earned its full say


def weigh_votes(
    scores: Scores, votes: Votes, prior: np.ndarray, of_majority: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    """P(true class | features, votes), over the shortlist.

    Args:
        scores: With the majority for labels, and with the classes that were voted for in the shortlists.
        votes: The annotators' answers.
        prior: P(true class | features), as the model has it.
        of_majority: The posterior if the majority were plain labels. The model is held to it where a row has one vote,
            since it would otherwise confirm itself there.
        trust: For each row, the chance that the model is fit to judge it. If it is not, only the classes' sizes count.
    """
    annotators = AnnotatorModel(votes, scores)
    posteriors = posterior(np.where(votes.has_several, scores.vote_counts(votes), of_majority), np.ones(1, np.float32))
    # A model has learnt the majority's mistakes, and would tip level matrices towards them. So the votes speak first.
    for _ in range(_ROUGH_ROUNDS * bool(trust.any())):
        unaided = posterior(scores.trusted(prior, 0 * trust), annotators.refit(posteriors, finds_echoes=False))
        posteriors += _STEP * votes.has_several * (unaided - posteriors)
    mistakes = _ModelMistakes(scores, posteriors)
    for number in range(_ROUNDS):
        likelihood = annotators.refit(posteriors, finds_echoes=number >= _ROUGH_ROUNDS and bool(trust.any()))
        for _ in range(_STEPS_FOR_MISTAKES):
            corrected = scores.trusted(mistakes.corrected(prior), trust)
            found = np.where(votes.has_several, posterior(corrected, likelihood), of_majority)
            mistakes.refit(trust * found / corrected.clip(1e-12))
        posteriors += _STEP * (posterior(corrected, likelihood) - posteriors)
    return np.where(votes.per_row > 0, posteriors, of_majority)


def consensus(scores: Scores, votes: Votes, prior: np.ndarray, posteriors: np.ndarray) -> np.ndarray:
    """Each row's likeliest class by `posteriors` where that leads the majority by a margin, and otherwise the majority.

    The model's `prior` counts towards that lead only as far as the model has earned, and without such a model
    unanimous votes stand. It earns nothing against rules, which read the same features.
    """
    of_rules, unaided = 0.0, _SOFT_MARGIN  # soft labels have no annotators to misjudge
    if votes.names is not None:
        shares = votes.by_narrow_rule.mean(), np.bincount(votes.annotators).max() / len(votes)
        of_rules = np.interp(shares[0], _DOMINANT_SHARES, (0, 1))
        unaided = np.interp(max(shares), _DOMINANT_SHARES, (_MARGIN, _WIDEST_MARGIN))
    earned = np.interp(_kappa(scores), _EARNING_KAPPAS, (0, 1)) * (1 - of_rules)
    margin = unaided * np.interp(earned, (0, 1), (1, _EARNED_FACTOR))

    def lead_by(table: np.ndarray) -> np.ndarray:
        rival = np.take_along_axis(table, posteriors.argmax(axis=0)[None], axis=0)[0]
        return np.log(rival.clip(1e-9) / (table * scores.is_given).sum(axis=0).clip(1e-9))

    # A model that is barely better than chance may have learnt just what misleads the annotators.
    lead = lead_by(posteriors) - (1 - earned) ** 3 * lead_by(prior).clip(0)
    is_clear = np.where(votes.are_unanimous, earned * lead > _MARGIN_IF_UNANIMOUS, lead > margin)
    return np.where(is_clear | (scores.labels == MISSING), scores.likeliest(posteriors), scores.labels)


def _kappa(scores: Scores) -> float:
    """Cohen's κ between the model's predictions and the labels: 0 for agreement by chance, and 1 for full agreement."""
    labelled = scores.labels != MISSING
    predicted = scores.predicted[labelled]
    by_chance = scores.label_counts[predicted].mean() / len(predicted)
    return float((np.mean(predicted == scores.labels[labelled]) - by_chance) / (1 - by_chance + 1e-9))


class _ModelMistakes:
    """The chance, for each [predicted, true] pair, that a row's class is that one whatever the scores say.

    A model grows sure of classes that the features cannot tell apart, and the annotators would get the blame.
    """

    def __init__(self, scores: Scores, posteriors: np.ndarray) -> None:
        self._size, self._counted = scores.n_classes**2, scores.labels != MISSING
        self._pairs = scores.predicted.astype(np.intp) * scores.n_classes + scores.classes
        n_rows = np.bincount(scores.predicted, self._counted, scores.n_classes) + _ROWS_TO_CORRECT_A_CLASS
        self._per_row = (np.isfinite(scores.log_odds) / n_rows[scores.predicted]).astype(np.float32)
        self._rates = self._pooled(posteriors) / 2  # (shortlist, rows)

    def corrected(self, prior: np.ndarray) -> np.ndarray:
        return (1 - self._rates.sum(axis=0)) * prior + self._rates

    def refit(self, gains: np.ndarray) -> None:
        """One step of EM. `gains` are the factors by which the votes have changed each class's chance."""
        self._rates = self._pooled(self._rates * gains)

    def _pooled(self, shares: np.ndarray) -> np.ndarray:
        counts = np.bincount(self._pairs.ravel(), (shares * self._counted).ravel(), self._size)
        return counts.astype(np.float32)[self._pairs] * self._per_row
