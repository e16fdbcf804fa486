"""Estimate the transition matrix T[true, given].

Overlap between classes and wrong labels both make a model disagree with the labels. The rows that it is surest of, its
anchors, have the least overlap.
"""

import numpy as np
from scipy.special import gammaln

from raoloss.audit.scores import Scores, posterior
from raoloss.audit.seeds import own_rng

_STRENGTHS = 4.0 ** np.arange(-1, 7)
_LEAST_RATE = 1e-4  # so that no error is impossible


def anchors(scores: Scores, share: float) -> np.ndarray:
    """This share of each predicted class's rows, by the lead over the runner-up."""
    return surest(scores.predicted, np.partition(scores.log_odds[:-1], -2, axis=0)[-2], share)


def surest(predicted: np.ndarray, doubt: np.ndarray, share: float) -> np.ndarray:
    """The positions of this share of each predicted class's rows, those with the least `doubt`."""
    tie_break = own_rng().random(len(predicted))  # not the row order: files are often sorted by label
    order = np.lexsort((tie_break, doubt, predicted))
    sizes = np.bincount(predicted)
    rank = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[predicted[order]]
    return order[rank < share * sizes[predicted[order]]]


def anchor_transition(scores: Scores, similarity: np.ndarray | None = None, share: float = 0.45) -> np.ndarray:
    """T, taking the anchors' predicted classes for true."""
    rows, counts = anchors(scores, share), np.zeros((scores.n_classes, scores.n_classes))
    np.add.at(counts, (scores.predicted[rows], scores.labels[rows]), 1)
    return shrunk_transition(counts, similarity)


def em_transition(scores: Scores, start: np.ndarray, rounds: int, similarity: np.ndarray | None = None) -> np.ndarray:
    """Rounds of expectation–maximisation from `start`, taking the scores for calibrated."""
    transition, prior = start, scores.prior()
    for _ in range(rounds):
        judged = posterior(prior, transition[scores.classes, scores.labels])
        transition = shrunk_transition(scores.pair_counts(judged), similarity)
    return transition


def shrunk_transition(counts: np.ndarray, similarity: np.ndarray | None = None) -> np.ndarray:
    """T[true, given] by empirical Bayes, which spends only as many parameters as the data support.

    Each class's noise rate is drawn towards the common one, and its errors towards an even spread over the other
    classes (or over those like it, by `similarity`). Uniform noise so costs one parameter rather than K².
    """
    right = np.diag(counts)
    errors = counts - np.diag(right)
    wrong = errors.sum(axis=1)
    common = np.clip(wrong.sum() / max(counts.sum(), 1e-12), _LEAST_RATE, 1 - _LEAST_RATE)
    rates = shrunk_rates(wrong, right, common)
    others = 1 - np.eye(len(counts))
    spreads = [others]
    if similarity is not None:
        spreads += [others * (similarity + floor) for floor in (0.003, 0.03, 0.3)]
    targets = _shrink(errors, [spread / spread.sum(axis=1, keepdims=True) for spread in spreads])
    rates = rates.clip(_LEAST_RATE, 1 - _LEAST_RATE)
    return np.diag(1 - rates) + rates[:, None] * targets


def with_share_of_errors(transition: np.ndarray, share: float | np.ndarray) -> np.ndarray:
    """`transition` with only this share of its errors, or of each row's."""
    return share * transition + (1 - share) * np.eye(len(transition))


def vote_weights(transition: np.ndarray) -> np.ndarray:
    """What a vote for each given label says for each true class, [true, given].

    A model of P(given label | x) casts such votes. Under pair noise, votes that are split between k and k + 1
    speak for k, however they lean: a true k + 1 would have drawn votes for k + 2.
    """
    return np.log(transition + 0.02).astype(np.float32)


def shrunk_rates(hits: np.ndarray, misses: np.ndarray, common: float) -> np.ndarray:
    """Each share of `hits`, drawn towards the `common` one as far as the shares seem alike."""
    return _shrink(np.column_stack([hits, misses]), [np.tile([common, 1 - common], (len(hits), 1))])[:, 0]


def _shrink(counts: np.ndarray, centres: list[np.ndarray]) -> np.ndarray:
    """Each row's posterior mean, under the Dirichlet prior whose centre and strength make the counts most likely."""
    seen = np.nonzero(counts > 1e-3)
    totals = counts.sum(axis=1, keepdims=True)

    def evidence(choice: tuple[np.ndarray, float]) -> float:
        centre, strength = choice
        prior = strength * centre[seen]
        cells = gammaln(prior + counts[seen]) - gammaln(prior)
        return cells.sum() + (gammaln(strength) - gammaln(strength + totals)).sum()

    centre, strength = max(((centre, strength) for centre in centres for strength in _STRENGTHS), key=evidence)
    return (counts + strength * centre) / (totals + strength)
