"""How well a model explained the labels that it was fitted on. Its file keeps this, to hold new labels against.

A label's surprise depends on its class, so a batch with other shares of the classes would look worse or better. The
surprise is therefore regressed on the predictions, with the true classes as instruments: what is left over has a mean
of 0 in each true class, and so under any shares of them. A batch's labels play no part in that allowance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from raoloss.audit.seeds import own_rng
from raoloss.audit.target import Target

if TYPE_CHECKING:
    from raoloss.audit.findings import Evidence

_MOST_ROWS = 10_000
_Z = 1.96
# An excess that a large batch makes certain may still be too small to matter. Of a rare class, few labels can be wrong.
_LEAST_EXCESS, _LEAST_SHARE_OF_SHUFFLED = 0.02, 0.25


class Excess(NamedTuple):
    """By how much a model disputes a greater share of some labels than of its training labels, with a 95% interval."""

    low: float
    estimate: float
    high: float
    is_worse: bool


@dataclass(frozen=True, eq=False)
class Baseline:
    disputed: float
    """The share of the labels that the model disagreed with, out of fold."""
    shuffled: float
    """How much greater that share would be if the labels were shuffled. It is 0 if the model has learnt nothing."""
    scale: float
    """From surprise to the share disputed."""
    coefficients: np.ndarray
    covariance: np.ndarray
    variance: float

    @classmethod
    def of(cls, evidence: "Evidence", predict: Callable[[np.ndarray], np.ndarray]) -> "Baseline | None":
        """`predict` gives the finished model's out-of-fold predictions for some rows. None without first labels."""
        if not evidence.labelled.any():
            return None
        rows, target = own_rng().permutation(np.flatnonzero(evidence.labelled))[:_MOST_ROWS], evidence.target
        given, predictions = evidence.given[rows], predict(rows).astype(float)
        both = given, np.roll(given, 1)  # the rows are in random order
        surprise, by_chance = (target.surprise(labels, predictions) for labels in both)
        disputed, shuffled = (1 - target.agrees(labels, target.decide(predictions)).mean() for labels in both)
        rise = by_chance.mean() - surprise.mean()
        gap = float(shuffled - disputed) if evidence.findings().predictable and rise > 0 else 0.0

        terms, instruments = _with_ones(predictions), _with_ones(evidence.true_labels(rows))
        ridge = np.diag(np.r_[1e-6, np.ones(predictions.shape[1])])
        inverse = np.linalg.inv(instruments.T @ terms + ridge)
        coefficients = inverse @ (instruments.T @ surprise)
        residuals = surprise - terms @ coefficients
        moments = instruments * residuals[:, None]
        covariance = inverse @ (moments.T @ moments + ridge * residuals.var()) @ inverse.T
        scale = gap / rise if gap > 0 else 0.0
        return cls(float(disputed), max(gap, 0.0), scale, coefficients, covariance, float(residuals.var()))

    def excess(self, target: Target, given: np.ndarray, predictions: np.ndarray) -> Excess:
        """For the values `given`, none of which is empty."""
        terms = _with_ones(predictions)[:, : len(self.coefficients)]  # without the range of a number
        residuals, usual = target.surprise(given, predictions) - terms @ self.coefficients, terms.mean(axis=0)
        error = np.sqrt(max(residuals.var(), self.variance) / len(given) + usual @ self.covariance @ usual)
        low, estimate, high = (self.scale * (residuals.mean() + _Z * error * np.array([-1, 0, 1]))).tolist()
        matters = estimate > min(_LEAST_EXCESS, _LEAST_SHARE_OF_SHUFFLED * self.shuffled)
        return Excess(low, estimate, high, low > 0 and matters)


def _with_ones(columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(columns)), columns])
