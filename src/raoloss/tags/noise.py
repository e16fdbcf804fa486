"""What a model's out-of-fold probabilities show of missed and spurious tags. Arrays are (rows, tags).

    P(given | row) = spurious + (1 − spurious − missed) · P(true | row)

So where a model is surest, the share of rows with a tag levels off at 1 − missed, and at the other end at spurious.
"""

import numpy as np
from scipy.special import expit, ndtri

from raoloss.tags.regression import fit_weights, log_odds, weighted_sum

_RATE_PRIOR = -4, 1.5, 1  # of the log-odds of twice a rate
_EVEN_WIDTH = 0.3  # a level stretch over this share of its side is as likely noise as a limit of the model
_ROWS_TO_KNOW_A_TAG = 20
_FOLDS = 5


def expected_tags(marks: np.ndarray, known: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, float]:
    """P(given | features, the row's other tags), and the chance that the features predict the tags at all."""
    terms, shares = [log_odds(predictions), 1], (marks.sum(axis=0) + 0.5) / (known.sum(axis=0) + 1)
    scores = weighted_sum(terms, fit_weights(terms, marks, known, [(1, 1, 0.3), (0, 1, 1)]))
    alone = expit(scores)
    gain = np.sum(known * np.log((np.where(marks, alone, 1 - alone) + 1e-6) / np.where(marks, shares, 1 - shares)))
    by_chance = 3 + np.minimum(2, marks.sum(axis=0) / 5).sum()  # each tag's fitted weights gain something
    terms = [scores, _from_other_tags(known * (marks - alone)), 1]
    together = expit(weighted_sum(terms, fit_weights(terms, marks, known, [(1, 0.3, 0.1), (0, 3, 1), (0, 0.3, 0.3)])))
    # A row's mistakes go together too, and must not excuse each other, so its other tags count half.
    return (alone + together) / 2, float(expit(gain - by_chance))


def _from_other_tags(residuals: np.ndarray) -> np.ndarray:
    """Each residual as the row's others predict it, out of fold. It knows tags that go together, or never do."""
    residuals = residuals / (residuals.std(axis=0) + 0.05)
    products = residuals.T @ residuals + 0.3 * len(residuals) * np.eye(residuals.shape[1])
    predicted = np.empty_like(residuals)
    for fold in range(_FOLDS):
        some = residuals[fold::_FOLDS]
        precision = np.linalg.inv(products - some.T @ some)
        predicted[fold::_FOLDS] = some - some @ (precision / np.diag(precision))
    return predicted


def flip_chances(marks: np.ndarray, known: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The chance that each tag was missed or added at random."""
    # The curve is fitted on ranks, since probabilities that have levelled off fit perfectly with no noise at all.
    ranks, sizes = np.where(known, expected, 2).argsort(axis=0).argsort(axis=0) + 1, known.sum(axis=0) + 1
    terms = [ndtri(np.where(known, ranks / sizes, 0.5)) + ndtri((marks.sum(axis=0) + 0.5) / sizes), 1]
    weights = fit_weights(terms, marks, known, [(2, 3, 1.5), (0, 2, 2), _RATE_PRIOR, _RATE_PRIOR], _through_noise)
    true, (missed, spurious) = expit(weighted_sum(terms, weights[:2])), expit(weights[2:]) / 2
    if_given = _blamed(known * (1 - true) * spurious, true * (1 - missed))
    if_absent = _blamed(known * true * missed, (1 - true) * (1 - spurious))
    return np.where(marks, if_given, if_absent) * -np.expm1(-np.square(marks.sum(axis=0) / _ROWS_TO_KNOW_A_TAG))


def _through_noise(terms: list[np.ndarray], weights: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
    true, (missed, spurious) = expit(weighted_sum(terms, weights[:2])), expit(weights[2:]) / 2
    kept = 1 - missed - spurious
    by_rates = [true * missed * (2 * missed - 1), (1 - true) * spurious * (1 - 2 * spurious)]
    return spurious + kept * true, [term * kept * true * (1 - true) for term in terms] + by_rates


def _blamed(wrongly: np.ndarray, rightly: np.ndarray) -> np.ndarray:
    """The chance that a mark is wrong, from the chances that it is made wrongly and rightly.

    A weak model levels off on right labels too, but only at its very end. So the noise is believed as far as it
    explains the disputes on much of its side.
    """
    blamed = wrongly / (wrongly + rightly + 1e-12)
    width = np.sum(wrongly, where=blamed > 0.8) / (wrongly.sum() + 1e-12)
    return blamed * width**4 / (width**4 + _EVEN_WIDTH**4)
