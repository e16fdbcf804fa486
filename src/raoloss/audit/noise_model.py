"""How given labels arise from true classes."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp, softmax
from scipy.stats.contingency import crosstab

from raoloss.audit.scores import Scores
from raoloss.audit.transition import anchor_transition, anchors, with_share_of_errors

# Wider than the anchors that training uses: people err more on unclear rows.
_ANCHOR_SHARE = 0.75
_NARROW_SHARE, _SUREST_SHARE = 0.5, 0.3
_LEVEL_ENOUGH = 0.88  # even real noise is a little rarer on the surest rows
# Shares of the anchors' errors that may be noise, closer together near 0, and inverse temperatures to go with them.
_SHARES = 1.1 * np.linspace(0, 1, 21) ** 2
_INVERSE_TEMPERATURES = np.exp(np.linspace(-2.5, 1.5, 25))
# Labels that cannot tell noise from overlap leave the share at its prior mean. That counts in full, because a
# flag that is not needed costs a glance, and a missing one is a false all-clear.
_SHARE_ENOUGH = 0.5
_LEAST_SHARE = 0.003
_TEMPERATURE_SPREAD = 0.4
_ROWS_TO_EXPLAIN = 5  # fewer fit some renaming of the classes by luck


@dataclass(frozen=True, eq=False)
class TransitionNoise:
    """A row's label is drawn from `transition[true]`, whatever its features."""

    transition: np.ndarray

    def likelihood(self, scores: Scores) -> np.ndarray:
        """P(each row's label | its true class), for the classes of its shortlist: (shortlist, rows)."""
        return self.transition.astype(np.float32)[scores.classes, scores.labels]


def estimate_noise(
    scores: Scores,
    groups: np.ndarray,
    similarity: np.ndarray | None = None,
    corrected: bool = True,
    overlap: bool = True,
    trained_elsewhere: bool = False,
) -> TransitionNoise:
    """The anchors' errors, in as far as they behave like noise. Every row of `scores` has a label.

    Noise strikes sure and unsure rows alike. Overlap fades as the model grows sure, and favours the runner-up.
    `corrected` says that the model was trained through the noise. One that was not has fitted the noise too, so that
    no likelihood can show it, and only the order of its scores counts. Without `overlap`, all the errors count.
    A model that was `trained_elsewhere` can also show that most of a class is mislabelled.
    """
    transition = anchor_transition(scores, similarity, _ANCHOR_SHARE if corrected else _NARROW_SHARE)
    share = 1.0
    if overlap:
        share = (
            _share_by_likelihood(scores, transition, groups) / _SHARE_ENOUGH if corrected else _share_by_rank(scores)
        )
    learnt = _transfers(scores) if trained_elsewhere else _credibility(scores, transition) * _dominance(transition)
    return TransitionNoise(with_share_of_errors(transition, np.maximum(min(1.0, share) * learnt, _LEAST_SHARE)))


def fit_inverse_temperature(scores: Scores, noise: TransitionNoise) -> float:
    """The most probable one. Under heavy noise the labels hardly tell, so a log-normal prior keeps it near 1."""
    likelihood = noise.likelihood(scores)

    def cost(log_value: float) -> float:
        observed = (scores.prior(np.exp(log_value)) * likelihood).sum(axis=0, dtype=float)
        return -np.log(observed + 1e-300).sum() + (log_value / _TEMPERATURE_SPREAD) ** 2 / 2

    return float(np.exp(minimize_scalar(cost, bounds=(-3, 3), options={"xatol": 0.02}).x))


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """By what factor the likeness of a group's rows raises the variance of the mean of `values` (Kish)."""
    centred = values - values.mean()
    return max(1.0, np.square(np.bincount(groups, centred)).sum() / (centred @ centred + 1e-12))


def _share_by_likelihood(scores: Scores, transition: np.ndarray, groups: np.ndarray) -> float:
    """The posterior mean of s, where labels follow s · T + (1 − s) · I and the scores have any temperature."""
    likelihood, shares = TransitionNoise(transition).likelihood(scores), _SHARES[:, None].astype(np.float32)
    log_likelihoods = []
    for inverse_temperature in _INVERSE_TEMPERATURES:
        prior = scores.prior(inverse_temperature)
        clean, noisy = (prior * scores.is_given).sum(axis=0), (prior * likelihood).sum(axis=0)
        log_likelihoods.append(np.log((clean + shares * (noisy - clean)).clip(1e-9)).sum(axis=1, dtype=float))
    repeats = design_effect(scores.predicted != scores.labels, groups)
    evidence = logsumexp(np.array(log_likelihoods) / repeats, axis=0)
    return float(softmax(evidence + np.log(np.gradient(_SHARES))) @ _SHARES)


def _share_by_rank(scores: Scores) -> float:
    """How much of the anchors' rate of disputes is left among the surest of them."""
    disputed = scores.predicted != scores.labels
    surest, wide = disputed[anchors(scores, _SUREST_SHARE)], disputed[anchors(scores, _ANCHOR_SHARE)]
    level = (surest.sum() + 2) / (wide.mean() * len(surest) + 2)  # a handful of disputes shows no trend
    return float(level / _LEVEL_ENOUGH) ** 2


def _dominance(transition: np.ndarray) -> np.ndarray:
    """(classes, 1). Falls to 0 for a class whose anchors mostly have one other label: the model has not learnt it."""
    rival = (transition - np.diag(np.diag(transition))).max(axis=1)
    return np.interp(np.diag(transition) / rival, (0.7, 1.1), (0, 1))[:, None]


def _credibility(scores: Scores, transition: np.ndarray) -> float:
    """Falls to 0 where even most anchors are disputed, and by a few rivals each.

    Classes that the features cannot tell apart look like that. Very heavy noise is spread evenly over the others.
    """
    errors = (transition - np.diag(np.diag(transition)))[np.unique(scores.predicted)]
    rate = 1 - np.diag(transition)[scores.predicted].mean()
    evenness = errors.sum() / errors.max(axis=1).sum() / (scores.n_classes - 1)
    return 1 - np.interp(rate, (0.5, 0.6), (0, 1)) * np.interp(evenness, (0.6, 0.8), (1, 0))


def _transfers(scores: Scores) -> float:
    """Falls to 0 where a model that was trained on other labels fails on these rows.

    It fails if it disputes many anchors, unless its classes tell their labels apart under other names (λ of Goodman and
    Kruskal 1954), as when two classes were swapped.
    """
    sample = scores[anchors(scores, _ANCHOR_SHARE)]
    guessed, explained = sample.label_counts.max(), crosstab(sample.predicted, sample.labels).count.max(axis=1).sum()
    works = np.interp((explained - guessed) / (len(sample) - guessed + _ROWS_TO_EXPLAIN), (0.4, 0.6), (0, 1))
    return float(1 - (1 - works) * np.interp(np.mean(sample.predicted != sample.labels), (0.3, 0.4), (0, 1)))
