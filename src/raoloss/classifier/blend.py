"""The fitted regressor, as plain arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from raoloss.features.matrices import Features


class Scale(NamedTuple):
    """What a model is trained on: arsinh((value − origin) / knee), standardised. A far knee leaves it linear."""

    origin: float
    knee: float
    centre: float = 0.0
    unit: float = 1.0
    limit: float = np.inf
    """No score is taken to be larger, since an exponential would run away with it."""

    def scores(self, values: np.ndarray) -> np.ndarray:
        return (np.arcsinh((values - self.origin) / self.knee) - self.centre) / self.unit

    def values(self, scores: np.ndarray) -> np.ndarray:
        return self.origin + self.knee * np.sinh(self.centre + self.unit * scores.clip(-self.limit, self.limit))


@dataclass(frozen=True)
class Blend:
    """A weighted sum of models, each of which predicts on a scale of its own."""

    parts: list[Any]
    scales: np.ndarray  # (parts, fields of a Scale)
    weights: np.ndarray
    bias: float

    def predict(self, features: Features) -> np.ndarray:
        total = np.full((len(features), 1), self.bias)
        for part, scale, weight in zip(self.parts, self.scales, self.weights, strict=True):
            total += weight * Scale(*scale).values(part.logits(features))
        return total


@dataclass(frozen=True)
class Ranged:
    """A number, and a range for it. Of the two `parts`, the second gives the logarithm of its width on the `scale`."""

    parts: list[Blend]
    scale: np.ndarray
    ends: np.ndarray
    """How far the low and the high end lie above the number, in widths."""
    least: np.ndarray
    """No range begins below it."""

    def predict(self, features: Features) -> np.ndarray:
        """The number, and the low and the high end: (rows, 3)."""
        (value, log_width), scale = (part.predict(features) for part in self.parts), Scale(*self.scale)
        low, high = scale.values(scale.scores(value) + self.ends * np.exp(log_width)).clip(self.least).T[..., None]
        return np.hstack([value, np.minimum(low, value), np.maximum(high, value)])
