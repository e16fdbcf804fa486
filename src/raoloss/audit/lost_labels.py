"""Verified rows whose first labels were not kept. Those labels are imputed, so that the answers count as any do."""

import numpy as np
import pandas as pd
from scipy import stats

from raoloss.audit.rate import CHECKS_TO_MEASURE
from raoloss.audit.scores import Scores, own_rng, posterior
from raoloss.audit.transition import em_transition
from raoloss.labels.codes import MISSING
from raoloss.noise.corruption import uniform_transition

_RANDOMNESS_LEVEL = 0.002
_SUSPECTS_LEVEL, _SUSPECTS_LEVEL_IF_FEW = 0.01, 0.3


def looks_random(beliefs: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether the `chosen` rows resemble the others in what a model predicts, and in how sure it is."""
    if min(chosen.sum(), (~chosen).sum()) < CHECKS_TO_MEASURE:
        return False
    confidence, predicted = beliefs.max(axis=1), beliefs.argmax(axis=1)
    by_confidence = stats.ks_2samp(confidence[chosen], confidence[~chosen], method="asymp")
    by_class = stats.chi2_contingency(stats.contingency.crosstab(chosen, predicted).count)
    return bool(min(by_confidence.pvalue, by_class.pvalue) > _RANDOMNESS_LEVEL)


def impute_labels(
    beliefs: np.ndarray, transition: np.ndarray, labels: np.ndarray, lost: np.ndarray, at_random: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A likely first label for each row of the mask `lost`, and their `Evidence.lost_bounds`.

    `beliefs` (rows, classes) are of the class that the labels teach, and `labels` are true where they were lost.
    """
    truth, taught = labels[lost], beliefs[lost]
    places, predicted = np.arange(len(truth)), taught.argmax(axis=1)
    random, chances = at_random[lost], transition[truth]
    if random.any():
        # P(true class | taught class): the consistent mistakes, with the model's own uncertainty taken out.
        scores = Scores.from_probabilities(taught[random], truth[random])
        mistakes = em_transition(scores, uniform_transition(len(transition), 0.3), 30)
        chances[random] = posterior(taught[random].T, mistakes[:, truth[random]]).T @ transition
    agreeing = lost & ~at_random & (beliefs.argmax(axis=1) == labels)
    if _were_suspects(beliefs, labels, agreeing, ~lost & (labels != MISSING)):
        chances[agreeing[lost], labels[agreeing]] = 0
    drawn = (chances / own_rng().standard_exponential(chances.shape)).argmax(axis=1)

    # Labels are wrong at least as often as the truth falls short of them in agreeing with the model, and at most as
    # often as if they were drawn without regard to the truth.
    given = taught @ transition
    return drawn, np.array([given[places, predicted] - (truth == predicted), 1 - given[places, truth]])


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
