"""What a random sample of verified rows reveals: errors that follow the features, which no model can tell from signal."""

import numpy as np
from scipy import stats

from raoloss.noise.corruption import uniform_transition
from raoloss.noise.interval import Z_95
from raoloss.noise.model import Evidence, NoiseModel
from raoloss.noise.transition import shrunk_transition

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
    return len(truth) >= _FEWEST_ROWS and bool(surplus > Z_95 * np.sqrt(confidence @ (1 - confidence) + 1))


def systematic_errors(beliefs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """P(true class | the class that the labels teach), with the model's own uncertainty taken out by EM."""
    evidence = Evidence.from_probabilities(beliefs, truth, floor=1e-9)
    matrix = uniform_transition(evidence.n_classes, 0.3)
    for _ in range(30):
        matrix = shrunk_transition(evidence.counts(NoiseModel(matrix).posterior(evidence)))
    return matrix


def sample_margins(rate: float, size: int) -> tuple[float, float]:
    """How far the 95% interval of a rate, seen in a sample of this size, reaches below and above it."""
    interval = stats.binomtest(round(rate * size), size).proportion_ci(method="wilson")
    return max(0.0, rate - interval.low), max(0.0, interval.high - rate)
