"""What the noise is estimated from: each row's label, beside what the network believes of it."""

from typing import TypeVar

import numpy as np
from torch import Tensor

from raoloss.correction.state import State

NO_LABEL = -1

Array = TypeVar("Array", np.ndarray, Tensor)


class Ledger(State):
    def __init__(self, size: int) -> None:
        self.labels = np.full(size, NO_LABEL, dtype=np.int32)
        self.predicted = np.zeros(size, dtype=np.int32)
        self.confidence = np.zeros(size, dtype=np.float32)
        self.belief_in_label = np.zeros(size, dtype=np.float32)

    def write(self, places: np.ndarray, labels: np.ndarray, summary: list[np.ndarray]) -> None:
        self.labels[places] = labels
        self.predicted[places], self.confidence[places], self.belief_in_label[places] = summary


def summarise(beliefs: Array, labels: Array) -> list[Array]:
    """For beliefs `(N, C)`: the predicted class, the belief in it, and the belief in the label."""
    each, predicted = np.arange(len(beliefs)), beliefs.argmax(1)
    return [predicted, beliefs[each, predicted], beliefs[each, labels]]
