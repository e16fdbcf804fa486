"""Several labels in one cell of text, such as `billing#bug`, told from one class with such a name."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from raoloss.labels.spelling import spelling_key
from raoloss.tables.label_cells import several_labels

_LISTS = "#|;,\n"
# These also join the names of one class: a mixture, a treatment with two drugs, a genotype.
_DOUBTFUL = "+/&"
_GRADE = re.compile(r"-?\d+(,(5|50|25|75|0+))?")  # 1, 1,5 and 5 are not one, two and one labels


def check_not_joined(column: object, classes: Collection[str], texts: np.ndarray) -> None:
    """Raises if some classes are lists of other classes. `texts` has each row's class."""
    if joined := _lists_of_classes(classes, _LISTS):
        rows = np.flatnonzero(pd.Index(texts).isin(joined))
        advice = "If each combination is a class of its own, pass --exact-labels."
        raise several_labels(column, rows.tolist(), joined[texts[rows[0]]], advice)


def note_on_joined(classes: Collection[str]) -> str | None:
    """For classes that may be several labels, where they do not prove it."""
    joined = [*_lists_of_classes(classes, _DOUBTFUL), *_chains(classes)]
    if not joined:
        return None
    return (
        f"{joined[0]!r} was taken for one class. If such rows have several labels, use the multi-label audit of "
        "raoloss.audit_labels."
    )


def _parts(classes: Collection[str], separator: str) -> dict[str, list[str]]:
    if separator == "," and all(map(_GRADE.fullmatch, classes)):
        return {}
    parts = {name: [part.strip() for part in name.split(separator)] for name in classes if separator in name}
    return {name: split for name, split in parts.items() if all(split)}


def _lists_of_classes(classes: Collection[str], separators: str) -> dict[str, list[str]]:
    """If any name consists of other classes, all names with its separator, and their parts."""
    for separator in separators:
        if parts := _parts(classes, separator):
            alone = {spelling_key(name) for name in classes}
            # Other separators also set a subclass off from its class. `#` is how doccano joins labels.
            enough = any if separator == "#" else all
            if any(enough(spelling_key(part) in alone for part in split) for split in parts.values()):
                return parts
    return {}


def _chains(classes: Collection[str]) -> list[str]:
    """The levels of a hierarchy, as in `animal|cat`, do not change places."""
    for separator in _LISTS:
        parts = _parts(classes, separator)
        firsts = {split[0] for split in parts.values()}
        if found := [name for name, split in parts.items() if firsts.intersection(split[1:])]:
            return found
    return []
