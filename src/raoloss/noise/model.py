"""The noise model: a row's true class follows softmax(sharpness · scores), and its label follows T[true]."""

from dataclasses import dataclass

import numpy as np

from raoloss.noise.transition import shrunk_transition

_SHORTLIST = 20
_CELLS_PER_CHUNK = 2**21
_ANCHOR_SHARE = 0.5
_ROUNDS = 30
SHARPNESS_RANGE = (0.05, 20.0)


@dataclass(frozen=True)
class Evidence:
    """Each row's label and its likeliest classes. The others hold next to no probability, so K classes cost as 20."""

    labels: np.ndarray  # (rows,)
    classes: np.ndarray  # (shortlist, rows); the label is among them
    scores: np.ndarray  # (shortlist, rows); log-probabilities, less the row's highest
    n_classes: int

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, labels: np.ndarray, floor: float) -> "Evidence":
        """`floor` is added to every probability. A negative label is a missing one."""
        n_rows, n_classes = probabilities.shape
        size = min(_SHORTLIST, n_classes)
        classes, scores = np.empty((size, n_rows), np.int32), np.empty((size, n_rows), np.float32)
        step = max(1, _CELLS_PER_CHUNK // n_classes)
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            priority = np.where(np.arange(n_classes) == labels[rows, None], np.inf, probabilities[rows])
            best = np.argpartition(priority, -size, axis=1)[:, -size:]
            classes[:, rows] = best.T
            scores[:, rows] = np.log(np.take_along_axis(probabilities[rows], best, axis=1).T + np.float32(floor))
        return cls(labels, classes, scores - scores.max(axis=0), n_classes)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.labels[rows], self.classes.take(rows, 1), self.scores.take(rows, 1), self.n_classes)

    def beliefs(self, sharpness: float) -> np.ndarray:
        """P(true class | features), over the shortlist."""
        odds = np.exp(np.float32(sharpness) * self.scores)
        return odds / odds.sum(axis=0)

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

    def log_likelihood(self, evidence: Evidence) -> float:
        return float(np.log(self.joint(evidence).sum(axis=0)).sum())

    def sharpened(self, evidence: Evidence, steps: int = 1) -> "NoiseModel":
        """With the sharpness moved towards its most likely value, by Fisher scoring on its logarithm."""
        model = self
        for _ in range(steps):
            shift = model.posterior(evidence) - evidence.beliefs(model.sharpness)
            slopes = model.sharpness * (shift * evidence.scores).sum(axis=0)
            step = np.clip(slopes.sum() / (np.square(slopes).sum() + 1), -0.5, 0.5)
            model = NoiseModel(self.transition, float(np.clip(model.sharpness * np.exp(step), *SHARPNESS_RANGE)))
        return model


def anchor_transition(evidence: Evidence, similarity: np.ndarray | None = None) -> np.ndarray:
    """T from the rows that each class claims most surely, whose disagreeing labels are noise rather than overlap."""
    predicted = evidence.class_with_most(evidence.scores)
    margin = -np.partition(evidence.scores, -2, axis=0)[-2]
    order = np.lexsort((-margin, predicted))
    sizes = np.bincount(predicted, minlength=evidence.n_classes)
    place = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[predicted[order]]
    anchors = order[place < _ANCHOR_SHARE * sizes[predicted[order]]]
    counts = np.zeros((evidence.n_classes, evidence.n_classes))
    np.add.at(counts, (predicted[anchors], evidence.labels[anchors]), 1)
    return shrunk_transition(counts, similarity)


def fit_noise(evidence: Evidence, start: np.ndarray, similarity: np.ndarray | None = None) -> NoiseModel:
    """Expectation–maximisation from the transition matrix `start`.

    Soft beliefs with no noise can explain the labels as well as sharp beliefs with noise. Where the likelihood is that
    flat, EM stays near its start, which is why the start comes from the anchors.
    """
    model = NoiseModel(start).sharpened(evidence, steps=6)
    for _ in range(_ROUNDS):
        transition = shrunk_transition(evidence.counts(model.posterior(evidence)), similarity)
        settled = np.abs(transition - model.transition).max() < 2e-4
        model = NoiseModel(transition, model.sharpness).sharpened(evidence)
        if settled:
            break
    return model


def fitting_rows(usable: np.ndarray, n_classes: int) -> np.ndarray:
    """The rows of the mask `usable`, or a fixed sample of them that is large enough to fit the noise on."""
    rows, enough = np.flatnonzero(usable), max(50_000, 100 * n_classes)
    return rows if len(rows) <= enough else np.sort(np.random.default_rng(0).choice(rows, enough, replace=False))
