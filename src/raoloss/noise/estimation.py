"""Estimate the noise. Overlap between classes and wrong labels both make a model disagree with the labels.

The rows that a model is surest of, its anchors, tell them apart: there, only noise is left.
"""

import numpy as np
from scipy.stats import binomtest

from raoloss.noise.model import Evidence, NoiseModel
from raoloss.noise.transition import shrunk_transition

_SUREST_SHARE = 0.25
_ANCHOR_SHARE = 0.45
_WIDE_SHARE = 0.75


def _anchors(evidence: Evidence, share: float) -> np.ndarray:
    """The given share of each predicted class's rows, by the lead over the runner-up."""
    predicted = evidence.predicted
    tie_break = np.random.default_rng(0).random(len(evidence))  # not the row order: files are often sorted by label
    order = np.lexsort((tie_break, np.partition(evidence.scores[:-1], -2, axis=0)[-2], predicted))
    sizes = np.bincount(predicted, minlength=evidence.n_classes)
    place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[predicted[order]]
    return order[place < share * sizes[predicted[order]]]


def anchor_transition(
    evidence: Evidence, similarity: np.ndarray | None = None, share: float = _ANCHOR_SHARE
) -> np.ndarray:
    """T, taking the anchors' predicted classes for true."""
    anchors = _anchors(evidence, share)
    counts = np.zeros((evidence.n_classes, evidence.n_classes))
    np.add.at(counts, (evidence.predicted[anchors], evidence.labels[anchors]), 1)
    return shrunk_transition(counts, similarity)


def beats_chance(evidence: Evidence) -> bool:
    """Whether the anchors' labels depend on their predicted classes at all. If not, they show nothing about noise."""
    anchors = _anchors(evidence, _ANCHOR_SHARE)
    predicted, labels = evidence.predicted[anchors], evidence.labels[anchors]
    by_chance = np.bincount(labels, minlength=evidence.n_classes)[predicted].mean() / len(anchors)
    return wilson_interval(np.mean(predicted == labels), len(anchors))[0] > by_chance


def likelier_transition(
    evidence: Evidence, transition: np.ndarray, rounds: int, similarity: np.ndarray | None = None
) -> np.ndarray:
    """Rounds of expectation–maximisation from `transition`, taking the scores for calibrated."""
    for _ in range(rounds):
        transition = shrunk_transition(evidence.counts(NoiseModel(transition).posterior(evidence)), similarity)
    return transition


def audit_noise(evidence: Evidence, likeliest: np.ndarray, similarity: np.ndarray | None = None) -> NoiseModel:
    """The noise to audit by, given the transition matrix that the likelihood favours.

    That matrix has only the errors that strike clear and unclear rows alike, while people err more on the unclear.
    So the anchors are widened, but to no more than three times the proven noise, which keeps clean overlap clean.
    """
    wide = anchor_transition(evidence, similarity, _WIDE_SHARE)
    proven, seen = (1 - np.diag(matrix)[evidence.predicted].mean() for matrix in (likeliest, wide))
    kept = min(1.0, (3 * proven + 0.005) / seen)
    return NoiseModel(kept * wide + (1 - kept) * np.eye(len(wide))).sharpened(evidence)


def rate_bounds(evidence: Evidence) -> tuple[float, float]:
    """A 95% interval for the share of wrong labels, whichever way the doubtful rows fall.

    At least as many are wrong as the model disputes among its surest rows, and at most all that it disputes.
    """
    if not len(evidence):
        return 0.0, 0.0
    disputed = evidence.predicted != evidence.labels
    surest = disputed[_anchors(evidence, _SUREST_SHARE)]
    return wilson_interval(surest.mean(), len(surest))[0], wilson_interval(disputed.mean(), len(disputed))[1]


def wilson_interval(rate: float, size: int) -> tuple[float, float]:
    interval = binomtest(round(rate * size), size).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)


def fitting_rows(usable: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of the mask `usable`, or a fixed sample of them that is large enough to fit the noise on."""
    rows, enough = np.flatnonzero(usable), max(50_000, 100 * n_classes)
    return rows if len(rows) <= enough else np.sort(np.random.default_rng(0).choice(rows, enough, replace=False))
