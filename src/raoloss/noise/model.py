"""The noise model: a row's true class follows softmax(sharpness · scores), and its label follows T[true]."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from raoloss.noise.transition import vote_weights

_SHORTLIST = 20
_CELLS_PER_CHUNK = 2**21
_SHARPNESS_SPREAD = 0.4


@dataclass(frozen=True)
class Evidence:
    """Each row's likeliest classes. The others are lumped together, so 1,000 classes cost as 20 do.

    The shortlist's last place is for the label, in case it is not among them. The other places never depend on the
    label, not even by rounding: rows are ranked by them to estimate the noise.
    """

    labels: np.ndarray  # (rows,)
    classes: np.ndarray  # (shortlist, rows)
    scores: np.ndarray  # (shortlist, rows); log-probabilities, less the row's highest
    tail: np.ndarray  # (rows,); the classes left out weigh as much as this many of the least likely one kept
    n_classes: int

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, labels: np.ndarray, floor: float) -> "Evidence":
        """`floor` is added to every probability. A negative label is a missing one."""
        n_rows, n_classes = probabilities.shape
        size = min(_SHORTLIST, n_classes)
        classes = np.tile(labels.clip(0).astype(np.int32), (size + 1, 1))
        step = max(1, _CELLS_PER_CHUNK // n_classes)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            classes[:-1, rows] = np.argpartition(probabilities[rows], -size, axis=1)[:, -size:].T
        scores = np.log(np.take_along_axis(probabilities.T, classes, axis=0).astype(np.float32) + np.float32(floor))
        scores[-1, (classes[:-1] == labels).any(axis=0) | (labels < 0)] = -np.inf
        kept = np.exp(scores)
        left_out = (probabilities.sum(axis=1) + n_classes * floor - kept.sum(axis=0)) / kept[:-1].min(axis=0)
        return cls(labels, classes, scores - scores.max(axis=0), left_out.clip(0, n_classes - size), n_classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence(
            self.labels[rows], self.classes.take(rows, 1), self.scores.take(rows, 1), self.tail[rows], self.n_classes
        )

    @cached_property
    def predicted(self) -> np.ndarray:
        return self.class_with_most(self.scores[:-1])

    def beliefs(self, sharpness: float) -> np.ndarray:
        """P(true class | features), over the shortlist."""
        odds = np.exp(np.float32(sharpness) * self.scores)
        return odds / (odds.sum(axis=0) + self.tail * odds[:-1].min(axis=0))

    def denoised(self, transition: np.ndarray) -> "Evidence":
        """From scores of the given labels, scores of the true class: the two readings mixed."""
        weights, votes = vote_weights(transition), softmax(self.scores[:-1], axis=0)
        polled = np.stack([(weights[true, self.classes[:-1]] * votes).sum(axis=0) for true in self.classes])
        scores = 0.4 * self.scores + 1.2 * polled
        scores[-1] = np.minimum(scores[-1], scores[:-1].max(axis=0))
        return replace(self, scores=scores - scores[:-1].max(axis=0))

    def class_with_most(self, chances: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self.classes, chances.argmax(axis=0)[None], axis=0)[0]

    def counts(self, chances: np.ndarray) -> np.ndarray:
        """Expected numbers of (true, given) pairs."""
        cells = self.classes.astype(np.intp) * self.n_classes + self.labels
        return np.bincount(cells.ravel(), chances.ravel(), self.n_classes**2).reshape(self.n_classes, -1)


@dataclass(frozen=True)
class NoiseModel:
    transition: np.ndarray
    sharpness: float = 1.0

    def joint(self, evidence: Evidence) -> np.ndarray:
        """P(true class, given label | features), over the shortlist."""
        return evidence.beliefs(self.sharpness) * self.transition[evidence.classes, evidence.labels]

    def posterior(self, evidence: Evidence) -> np.ndarray:
        """P(true class | features, given label), over the shortlist."""
        joint = self.joint(evidence)
        return joint / joint.sum(axis=0)

    def sharpened(self, evidence: Evidence) -> "NoiseModel":
        """With the most probable sharpness. Under heavy noise the labels hardly tell, so a prior keeps it near 1."""

        def cost(log_sharpness: float) -> float:
            joint = NoiseModel(self.transition, np.exp(log_sharpness)).joint(evidence)
            return -np.log(joint.sum(axis=0) + 1e-300).sum() + (log_sharpness / _SHARPNESS_SPREAD) ** 2 / 2

        best = minimize_scalar(cost, bounds=(-3, 3), options={"xatol": 0.02})
        return NoiseModel(self.transition, float(np.exp(best.x)))
