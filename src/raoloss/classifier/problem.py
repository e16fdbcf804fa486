"""The training rows as every candidate sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raoloss.classifier.predictors import Predictor
from raoloss.features.featurizer import Features
from raoloss.labels.codes import MISSING
from raoloss.noise.estimation import fitting_rows

_SCORED_CELLS = 1_000_000


@dataclass(frozen=True)
class Problem:
    features: Features
    labels: np.ndarray
    n_classes: int
    weights: np.ndarray
    """0 for a row that is not trained on, and otherwise 1 on average."""
    verified: np.ndarray
    seed: int
    device: str
    n_folds: int = 5

    @cached_property
    def folds(self) -> np.ndarray:
        """Each row's fold. Classes and verified rows are dealt round evenly, however few they are."""
        shuffle = np.random.default_rng(self.seed).permutation(len(self.labels))
        order = np.lexsort((shuffle, self.labels, self.verified, self.weights > 0))
        folds = np.empty(len(order), np.int8)
        folds[order] = np.arange(len(order)) % self.n_folds
        return folds

    @cached_property
    def trained(self) -> np.ndarray:
        return np.flatnonzero(self.weights > 0)

    @cached_property
    def scored(self) -> np.ndarray:
        """The rows that candidates are judged on: all that are trained on, or enough of them."""
        enough = min(30_000, max(5_000, _SCORED_CELLS // self.n_classes))
        return np.sort(np.random.default_rng(self.seed).permutation(self.trained)[:enough])

    @cached_property
    def unchecked(self) -> np.ndarray:
        """The rows that the noise is estimated on. If every row is verified, they all show that there is none."""
        unverified = (self.weights > 0) & ~self.verified
        return fitting_rows(unverified if unverified.any() else self.weights > 0, self.n_classes)

    @cached_property
    def observations(self) -> np.ndarray:
        """Each row's column in `likelihoods`."""
        return np.where(self.labels == MISSING, 0, self.labels + self.n_classes * self.verified)

    def agreement(self, scores: np.ndarray) -> float:
        """How often the highest of `scores` (rows, classes) is the given label's."""
        rows = self.scored
        return float(np.average(scores[rows].argmax(axis=1) == self.labels[rows], weights=self.weights[rows]))

    def scored_likelihoods(self, transition: np.ndarray) -> np.ndarray:
        """P(each scored row's observation | true class): (rows, classes)."""
        return self.likelihoods(transition).T[self.observations[self.scored]]

    def likelihoods(self, transition: np.ndarray) -> np.ndarray:
        """P(observation | true class): T for an ordinary label, then the identity for a verified one."""
        return np.hstack([transition, np.eye(self.n_classes)]).astype(np.float32)


@dataclass(frozen=True)
class Candidate:
    """A model trained once for each fold, with its out-of-fold log-probabilities (rows, classes)."""

    model: str
    loss: str
    corrected: bool
    steps: int | None
    predictor: Predictor
    held_out: np.ndarray
