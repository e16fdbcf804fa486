"""What the noise is estimated from: each row's label, beside what the network believes of it."""

import torch
from torch import Tensor

from raoloss.correction.state import State
from raoloss.losses.kernel import pick

NO_LABEL = -1


class Ledger(State):
    def __init__(self, size: int) -> None:
        self.labels = torch.full((size,), NO_LABEL, dtype=torch.int32)
        self.predicted = torch.zeros(size, dtype=torch.int32)
        self.confidence = torch.zeros(size, dtype=torch.float32)
        self.belief_in_label = torch.zeros(size, dtype=torch.float32)

    def write(self, places: Tensor, labels: Tensor, summary: tuple[Tensor, Tensor, Tensor]) -> None:
        self.labels[places] = labels.int()
        self.predicted[places], self.confidence[places], self.belief_in_label[places] = summary


def summarise(beliefs: Tensor, labels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For beliefs `(N, C)`: the predicted class, the belief in it, and the belief in the label."""
    confidence, predicted = beliefs.max(1)
    return predicted.int(), confidence, pick(beliefs, labels)
