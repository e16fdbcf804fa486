"""What a random sample of verified rows reveals: errors that follow the features, and so look like signal."""

import numpy as np
from scipy import optimize, special, stats

from raoloss.noise.corruption import uniform_transition
from raoloss.noise.estimation import likelier_transition
from raoloss.noise.model import Evidence

_FEWEST_ROWS = 20
_RANDOMNESS_LEVEL = 0.002


def looks_random(beliefs: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether the `chosen` rows resemble the others in what a model predicts, and in how sure it is."""
    if min(chosen.sum(), (~chosen).sum()) < _FEWEST_ROWS:
        return False
    confidence, predicted = beliefs.max(axis=1), beliefs.argmax(axis=1)
    by_confidence = stats.ks_2samp(confidence[chosen], confidence[~chosen], method="asymp")
    by_class = stats.chi2_contingency(stats.contingency.crosstab(chosen, predicted).count)
    return bool(min(by_confidence.pvalue, by_class.pvalue) > _RANDOMNESS_LEVEL)


def contradicts(beliefs: np.ndarray, truth: np.ndarray) -> bool:
    """Whether `beliefs` miss the truth more often than they expect to, beyond chance."""
    confidence = beliefs.max(axis=1)
    surplus = (beliefs.argmax(axis=1) != truth).sum() - (1 - confidence).sum()
    return len(truth) >= _FEWEST_ROWS and bool(surplus > 2 * np.sqrt(confidence @ (1 - confidence) + 1))


def systematic_errors(beliefs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """P(true class | the class that the labels teach), with the model's own uncertainty taken out by EM."""
    evidence = Evidence.from_probabilities(beliefs, truth, floor=1e-9)
    return likelier_transition(evidence, uniform_transition(evidence.n_classes, 0.3), rounds=30)


def with_noise_rate(posterior: np.ndarray, labels: np.ndarray, rate: float) -> np.ndarray:
    """`posterior` with the odds of every row's label moved by one factor, so that this share of them is wrong."""
    own = np.arange(len(labels)), labels
    log_odds = special.logit(posterior[own].astype(float).clip(1e-9, 1 - 1e-9))
    shift = optimize.brentq(
        lambda shift: 1 - special.expit(log_odds + shift).mean() - np.clip(rate, 1e-3, 0.999), -40, 40
    )
    moved = posterior.copy()
    moved[own] *= np.exp(shift)
    return moved / moved.sum(axis=1, keepdims=True)
