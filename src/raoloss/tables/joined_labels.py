"""Several labels in one cell of text, such as `billing#bug`, told from one class with such a name."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from raoloss.labels.spelling import spelling_key
from raoloss.tables.label_cells import several_labels

_SEPARATORS = "#|;,\n"
_GRADE = re.compile(r"-?\d+(,(5|50|25|75|0+))?")  # 1, 1,5 and 5 are not one, two and one labels


def check_not_joined(column: object, classes: Collection[str], texts: np.ndarray) -> None:
    """Raises if some classes are lists of other classes. `texts` has each row's class."""
    alone = set(map(spelling_key, classes))
    for separator in "" if all(map(_GRADE.fullmatch, classes)) else _SEPARATORS:
        parts = {name: [part.strip() for part in name.split(separator)] for name in classes if separator in name}
        parts = {name: split for name, split in parts.items() if all(split)}
        # Other separators also set a subclass off from its class. `#` is how doccano joins labels.
        enough = any if separator == "#" else all
        if any(enough(spelling_key(part) in alone for part in split) for split in parts.values()):
            rows = np.flatnonzero(pd.Index(texts).isin(parts))
            advice = "If each combination is a class of its own, pass --exact-labels."
            raise several_labels(column, rows.tolist(), parts[texts[rows[0]]], advice)
