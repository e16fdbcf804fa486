"""The one predictor that needs torch: a text encoder whose last layers were trained on the labels."""

from dataclasses import dataclass

import numpy as np

from raoloss.classifier.predictors import log_softmax
from raoloss.features.matrices import Features

_TEXTS_AT_ONCE = 1_000  # their states take a kilobyte a token


@dataclass(frozen=True)
class FineTuned:
    """The top layers of a text column's encoder after fine-tuning, with their head."""

    column: int
    """Its place in `Features.prose`."""
    depth: int
    weights: dict[str, np.ndarray]

    def log_proba(self, features: Features) -> np.ndarray:
        from raoloss.features.top_layers import TopLayers, by_length, frozen_states

        encoder, texts = features.prose[self.column]
        network, logits = encoder.text_network(), np.empty((len(texts), len(self.weights["head.bias"])))
        top = TopLayers(network, self.depth, logits.shape[1])
        top.load(self.weights)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            logits[some] = [row.tolist() for row in by_length(top, frozen_states(network, self.depth, texts[some]))]
        return log_softmax(logits)
