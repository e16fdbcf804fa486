"""The noise model of soft labels: vote shares, counts of votes, or some model's probabilities.

    P(soft label s | true class k) ∝ gₖ + λ · g_top · T[k, top] / T[top, top],   g = softmax(a · log s + c · s)

g is the soft label, recalibrated. Calibrated probabilities have a = 1 and c = 0; the shares of independent votes have
a = 0 and c > 0. The second term, for k other than the top class, adds the errors that the soft labels do not own up to.
T is the noise in their top classes, so with λ = 1 a label of only 0 and 1 is judged as a hard label is.

The weights start by taking the labels at their word, and are fitted by how well they foretell the model's scores.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from raoloss.audit.scores import Scores, fitting_rows, posterior
from raoloss.labels.codes import MISSING
from raoloss.labels.votes import Votes

_LEAST_SHARE = 0.01  # a share of 0 means "no vote of a few", not "impossible"
# Gaussian priors on a, c, the log-odds of λ, and the log of the scores' inverse temperature.
_PRIOR_MEAN = np.array([1.0, 0.5, -1.0, 0.0])
_PRIOR_SPREAD = np.array([0.5, 4.0, 1.5, 0.3])
_BOUNDS = [(0, None), (0, None), (None, None), (-3, 3)]
_MOST_FITTED_ROWS = 10_000


def weigh_soft_labels(
    scores: Scores, votes: Votes, transition: np.ndarray, trust: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """P(true class | features) and P(true class | features, soft label), both over the shortlist.

    Args:
        scores: With the soft labels' top classes for labels, and their other classes in the shortlists.
        votes: The soft labels, a vote for each share.
        transition: T[true, given] of the top classes.
        trust: For each row, the chance that the model is fit to judge it.
    """
    shares = scores.vote_counts(votes) / np.float32(np.median(votes.per_row[votes.per_row > 0]))
    rows = fitting_rows(scores.labels != MISSING, scores.n_classes)
    rows = rows[:: 1 + len(rows) // _MOST_FITTED_ROWS]
    errors = (transition / np.diag(transition))[scores.classes, scores.labels]
    sample, its_shares, its_errors = scores[rows], shares[:, rows].astype(float), errors[:, rows]

    def cost(weights: np.ndarray) -> float:
        likelihood = _likelihood(sample, its_shares, its_errors, weights)
        prior = softmax(np.exp(weights[3]) * sample.log_odds.astype(float), axis=0)
        usual = np.bincount(sample.classes.ravel(), prior.ravel(), scores.n_classes)[sample.classes] / len(rows)
        # How much likelier the soft label is with the row's own scores than with those of a row drawn at random.
        elsewhere = (1 - (usual * np.isfinite(sample.log_odds)).sum(axis=0)).clip(0) * likelihood[:-1].min(axis=0)
        ratio = (prior * likelihood).sum(axis=0) / ((usual * likelihood).sum(axis=0) + elsewhere)
        explained = np.log(trust[rows] * ratio + 1 - trust[rows]).sum()
        return np.square((weights - _PRIOR_MEAN) / _PRIOR_SPREAD).sum() / 2 - explained

    weights = minimize(cost, _PRIOR_MEAN, bounds=_BOUNDS, options={"maxiter": 30, "ftol": 1e-6}).x
    likelihood = _likelihood(scores, shares, errors, weights)
    prior = scores.prior(np.exp(weights[3]))
    return prior, posterior(scores.trusted(prior, trust), likelihood.astype(np.float32))


def _likelihood(scores: Scores, shares: np.ndarray, errors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    logits = weights[0] * np.log(shares + _LEAST_SHARE) + weights[1] * shares
    recalibrated = softmax(np.where(np.isfinite(scores.log_odds), logits, -np.inf), axis=0)
    hidden = expit(weights[2]) * np.where(scores.is_given, 0, errors) * np.isfinite(scores.log_odds)
    return recalibrated + hidden * recalibrated.max(axis=0)
