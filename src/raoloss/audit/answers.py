"""What a reviewer has said, kept apart from the labels as given."""

from dataclasses import dataclass, field

import numpy as np

# Reviewers slip too. Without this, one slip on a plain row would move the whole model.
SLIP_RATE = 0.02


def _no_rows() -> np.ndarray:
    return np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Answers:
    rows: np.ndarray = field(default_factory=_no_rows)
    """Distinct positions."""
    labels: np.ndarray = field(default_factory=_no_rows)
    """The class number of each of `rows`."""
    sample: np.ndarray = field(default_factory=_no_rows)
    """Labelled rows that were drawn uniformly at random, whether or not they were then answered."""
    unsure: np.ndarray = field(default_factory=_no_rows)
    """The rows of which the reviewer cannot tell. They teach nothing, and are not asked about again."""


def answer_likelihood(labels: np.ndarray, given: np.ndarray, n_classes: int) -> np.ndarray:
    """P(answer | true class): (classes, answers). The easiest slip is to keep a wrong label."""
    slips = np.where(labels == given, SLIP_RATE, SLIP_RATE / (n_classes - 1))
    return np.where(np.arange(n_classes)[:, None] == labels, 1 - SLIP_RATE, slips).astype(np.float32)
