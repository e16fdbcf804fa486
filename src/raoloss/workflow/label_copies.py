"""Find columns that all but copy the label. A model that sees one agrees with every label, wrong ones too."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raoloss.cells.names import name_key
from raoloss.cells.text import is_nested
from raoloss.labels.spelling import spelling_key
from raoloss.tables import Labels

_EXPLAINED = 0.95  # of the rows that guessing the commonest class gets wrong
_SAMPLE = 20_000
_LABEL_WORDS = re.compile("label|class|target")


@dataclass(frozen=True)
class LabelCopy:
    column: str
    agreement: float
    """The share of rows whose label follows from this column."""
    is_label: bool
    """Whether it is plainly the label again, under the same names or as codes, and not just a strong feature."""


def find_label_copies(features: pd.DataFrame, labels: Labels) -> list[LabelCopy]:
    labelled = np.flatnonzero(labels.values.notna())
    rows = np.random.default_rng(0).permutation(labelled)[:_SAMPLE]
    given, classes = pd.factorize(labels.texts[rows])
    misses_of_a_guess = len(rows) - np.bincount(given).max()
    copies = []
    for name, column in features.iloc[rows].items():
        if is_nested(column):
            continue
        codes, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) > min(len(rows) / 2, 4 * len(classes)):
            continue
        counts = np.zeros((len(values), len(classes)))
        np.add.at(counts, (codes, given), 1)
        # A value that occurs once fits its label by necessity, and explains nothing.
        explained = counts.max(axis=1)[counts.sum(axis=1) > 1].sum()
        if len(rows) - explained <= (1 - _EXPLAINED) * misses_of_a_guess:
            implied = classes[counts.argmax(axis=1)]
            same = np.array([spelling_key(str(a)) == spelling_key(b) for a, b in zip(values, implied, strict=True)])
            named_so = name_key(labels.values.name) in name_key(name) and len(str(labels.values.name)) > 2
            is_label = same[codes].mean() > _EXPLAINED or named_so or _LABEL_WORDS.search(name_key(name))
            copies.append(LabelCopy(str(name), counts.max(axis=1).sum() / len(rows), bool(is_label)))
    return copies
