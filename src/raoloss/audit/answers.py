"""What a reviewer has said, kept apart from the labels as given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np


def _no_rows() -> np.ndarray:
    return np.zeros(0, np.intp)


@dataclass(frozen=True, eq=False)
class Answers:
    rows: np.ndarray = field(default_factory=_no_rows)
    """Distinct positions."""
    labels: np.ndarray = field(default_factory=_no_rows)
    """The value of each of `rows`. Classes go by their numbers."""
    sample: np.ndarray = field(default_factory=_no_rows)
    """Labelled rows that were drawn uniformly at random, whether or not they were then answered."""
    unsure: np.ndarray = field(default_factory=_no_rows)
    """The rows of which the reviewer cannot tell. They teach nothing, and are not asked about again."""
    slips: Mapping[int, float] = field(default_factory=dict)
    """By row, the chance that its reviewers would let a wrong label pass, where comparing reviewers has shown it."""
