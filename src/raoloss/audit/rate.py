"""The share of labels that are wrong, as far as a random sample shows it."""

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, logit

CHECKS_TO_MEASURE = 20
_TAIL = 0.025


def wrong_label_bounds(
    predicted: np.ndarray, sample: np.ndarray, least: np.ndarray, most: np.ndarray, extreme_draws: float = 0.5
) -> tuple[float, float]:
    """A 95% interval for the number of wrong labels, by prediction-powered inference.

    `predicted` is each row's error probability, made without its own answer. `least` and `most` say whether it is
    wrong: 0 and 1 where that is unknown. The `sample` measures how far the predictions are off, so they narrow the
    interval when they are good, and cannot mislead it. A sampled row with no answer counts as the worst case.
    Half an extreme draw covers 95% on average, as Jeffreys' interval does. A whole one is like Clopper and Pearson's.
    """
    if not len(sample):
        return float(least.sum()), float(most.sum())
    unsampled = np.sqrt(1 - len(sample) / len(predicted))
    low = predicted.mean() - _upper_mean((predicted - least)[sample], predicted.max(), extreme_draws, unsampled)
    high = predicted.mean() + _upper_mean((most - predicted)[sample], 1 - predicted.min(), extreme_draws, unsampled)
    low, high = np.clip(np.array([low, high]) * len(predicted), least.sum(), most.sum())
    return float(low), float(high)


def least_upper_bound(n_checks: int) -> float:
    """The share of wrong labels that this many checks cannot rule out, even if they find none (Jeffreys' bound)."""
    return float(stats.beta.isf(_TAIL, 0.5, n_checks + 0.5))


def most_errors(expected: float, n_answers: int, n_checks: int) -> int:
    """A 97.5% bound on the errors in `n_answers`, where the number `expected` is as sure as `n_checks` can make it."""
    wrong = n_checks * expected / n_answers
    return int(stats.betabinom.isf(_TAIL, n_answers, wrong + 0.5, n_checks - wrong + 0.5))


def odds_factor(error: np.ndarray, low: float, high: float) -> float:
    """The least change to every row's odds of being wrong that brings the mean of `error` between the bounds."""
    if low <= error.mean() <= high:
        return 1.0
    goal, log_odds = np.clip(np.clip(error.mean(), low, high), 1e-6, 1 - 1e-6), logit(error.clip(1e-7, 1 - 1e-7))
    return float(np.exp(brentq(lambda shift: expit(log_odds + shift).mean() - goal, -40, 40, xtol=1e-3)))


def _upper_mean(values: np.ndarray, greatest: float, extreme_draws: float, shrinkage: float) -> float:
    """An upper bound on a mean: the Bayesian bootstrap's, with `extreme_draws` of the greatest value possible.

    Those keep it sound on a small sample that holds no surprise. The distribution is matched by three moments.
    """
    points, weights = np.append(values, greatest), np.append(np.ones(len(values)), extreme_draws)
    total, mean = weights.sum(), np.average(points, weights=weights)
    variance = np.average((points - mean) ** 2, weights=weights) / (total + 1) + 1e-12
    third_moment = 2 * np.average((points - mean) ** 3, weights=weights) / (total + 1) / (total + 2)
    bound = mean + np.sqrt(variance) * stats.pearson3.isf(_TAIL, third_moment / variance**1.5)
    return values.mean() + shrinkage * (bound - values.mean())
