"""What reviewers have decided so far, in the form that the classifier takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raoloss.tables import Labels
from raoloss.tables.corrections import Corrections
from raoloss.tables.sheet import spot_checks


@dataclass(frozen=True)
class Review:
    decisions: dict[int, str]
    labels: pd.Series
    """The labels, corrected."""
    verified: np.ndarray
    changed: np.ndarray
    sample: np.ndarray


def read_review(sheets: Sequence[Corrections], others: pd.DataFrame, labels: Labels) -> Review:
    """Where sheets disagree about a row, the later one holds."""
    decisions = {row: answer for sheet in sheets for row, answer in sheet.decisions(others, labels).items()}
    rows, corrected = list(decisions), labels.values.copy()
    verified, changed = np.zeros((2, len(corrected)), dtype=bool)
    if decisions:
        corrected.iloc[rows] = [labels.classes[answer] for answer in decisions.values()]
        verified[rows] = True
        changed[rows] = labels.texts[rows] != list(decisions.values())
    return Review(decisions, corrected, verified, changed, spot_checks(labels))
