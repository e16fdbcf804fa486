"""Verified rows whose first labels were not kept. Those labels are imputed, so that the answers count as any do."""

import numpy as np
import pandas as pd
from scipy import stats

from raoloss.audit.rate import CHECKS_TO_MEASURE
from raoloss.audit.scores import Scores, own_rng, posterior
from raoloss.audit.transition import em_transition
from raoloss.labels.codes import MISSING
from raoloss.noise.corruption import uniform_transition

_RANDOMNESS_LEVEL, _ERRORS_LEVEL = 0.002, 0.01
# A few suspects that are taken for right labels would clear the other errors, so they need only be surer than average.
_SUSPECTS_LEVEL, _SUSPECTS_LEVEL_IF_FEW = 0.01, 0.5
_EM_ROUNDS = 30


def looks_random(beliefs: np.ndarray, given: np.ndarray, truth: np.ndarray, lost: np.ndarray) -> bool:
    """Whether the rows with a `truth` can pass for a random sample, though the caller has not said so.

    They must resemble the others in what a model predicts and in how sure it is. And they must show both right and
    wrong labels: rows are often marked as verified because they were confirmed, or because they were corrected.
    """
    chosen, others = (truth != MISSING) & (given != MISSING), (truth == MISSING) & (given != MISSING)
    if min(chosen.sum(), others.sum()) < CHECKS_TO_MEASURE:
        return False
    confidence, predicted = beliefs.max(axis=1), beliefs.argmax(axis=1)
    if lost.any():
        misses, dispute_rate = int(np.sum((predicted != truth)[chosen])), np.mean((predicted != given)[others])
        shows_errors = stats.binomtest(misses, int(chosen.sum()), dispute_rate).pvalue < _ERRORS_LEVEL
    else:
        shows_errors = 0 < np.mean((given != truth)[chosen]) < 1
    by_confidence = stats.ks_2samp(confidence[chosen], confidence[~chosen], method="asymp")
    by_class = stats.chi2_contingency(stats.contingency.crosstab(chosen, predicted).count)
    return bool(shows_errors and min(by_confidence.pvalue, by_class.pvalue) > _RANDOMNESS_LEVEL)


def impute_labels(
    beliefs: np.ndarray, transition: np.ndarray, labels: np.ndarray, lost: np.ndarray, at_random: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A likely first label for each row of the mask `lost`, and their `Evidence.lost_bounds`.

    `beliefs` (rows, classes) are of the class that the labels teach, and `labels` are true where they were lost.
    """
    truth, taught, others = labels[lost], beliefs[lost], ~lost & (labels != MISSING)
    if others.sum() >= CHECKS_TO_MEASURE:  # the model's own matrix is diluted by the corrected rows
        transition = em_transition(Scores.from_probabilities(beliefs[others], labels[others]), transition, _EM_ROUNDS)
    random, chances = at_random[lost], transition[truth]
    if random.any():
        # P(true class | taught class): the consistent mistakes, with the model's own uncertainty taken out.
        scores = Scores.from_probabilities(taught[random], truth[random])
        mistakes = em_transition(scores, uniform_transition(len(transition), 0.3), _EM_ROUNDS)
        chances[random] = posterior(taught[random].T, mistakes[:, truth[random]]).T @ transition
    agreeing = lost & ~at_random & (beliefs.argmax(axis=1) == labels)
    if _were_suspects(beliefs, labels, agreeing, others):
        chances[agreeing[lost], labels[agreeing]] = 0
    drawn = (chances / own_rng().standard_exponential(chances.shape)).argmax(axis=1)
    bounds = np.tile(drawn != truth, (2, 1)).astype(float)
    if random.any() and others.any():
        disputed = (beliefs.argmax(axis=1) != labels)[others]
        bounds[:, random] = _triangle_bounds((taught.argmax(axis=1) != truth)[random], disputed)
    return drawn, bounds


def _triangle_bounds(missed: np.ndarray, disputed: np.ndarray) -> np.ndarray:
    """Labels differ from the truth by at least the gap between the model's two disagreements, and at most their sum."""
    rate, margin = disputed.mean(), disputed.std() / np.sqrt(len(disputed))
    gap = missed - rate if missed.mean() > rate else rate - missed
    return np.array([gap - margin, missed + rate + margin])


def _were_suspects(beliefs: np.ndarray, labels: np.ndarray, agreeing: np.ndarray, others: np.ndarray) -> bool:
    """Whether the checked rows that now agree with the model were checked because they did not.

    Such rows are those that it is surest of. Or they are about as many as the rows that it still disputes.
    """
    if not agreeing.any() or not others.any():
        return False
    predicted = beliefs.argmax(axis=1)
    ranks = pd.Series(beliefs.max(axis=1)).groupby(predicted).rank(pct=True).to_numpy()
    few = agreeing.sum() <= 2 * np.sum((predicted != labels)[others])
    level = _SUSPECTS_LEVEL_IF_FEW if few else _SUSPECTS_LEVEL
    return bool(stats.mannwhitneyu(ranks[agreeing], ranks[others], alternative="greater").pvalue < level)
