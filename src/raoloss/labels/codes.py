"""Labels of any type, as class numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raoloss.errors import InputError

MISSING = -1


def to_array(labels: Any) -> np.ndarray:
    """A list, array, tensor or series as an array, with each label still of its own type."""
    if hasattr(labels, "detach"):
        tensor = labels.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()
    if isinstance(labels, list | tuple) and len({type(label) for label in labels}) > 1:
        return np.array(labels, dtype=object)  # numpy would turn 1 and NaN into text beside "a"
    if isinstance(labels, pd.Series) and not isinstance(labels.dtype, np.dtype) and labels.hasnans:
        return labels.astype(object).to_numpy()  # pandas would turn whole numbers into floats
    array = np.asarray(labels)
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array  # as JAX and TensorFlow give it


def as_objects(labels: np.ndarray) -> list[Any]:
    """Python values. `tolist` alone would turn nanosecond dates into whole numbers."""
    return (pd.Index(labels) if labels.dtype.kind == "M" else labels).tolist()


def is_missing(labels: np.ndarray) -> np.ndarray:
    missing = pd.isna(labels)
    if labels.dtype.kind in "UO":
        missing[~missing] = labels[~missing] == ""
    return missing


def encode(labels: np.ndarray, classes: Sequence[Any] | np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The classes, sorted unless given, and each label's number among them: `MISSING` for an empty one."""
    missing = is_missing(labels)
    if classes is None:
        names = _sorted(pd.unique(labels[~missing]))
    else:
        names = to_array(classes)
        if len(pd.unique(names)) != len(names):
            raise InputError("classes must be distinct")
    codes = pd.Index(names, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    codes[missing] = MISSING
    unknown = np.flatnonzero((codes == MISSING) & ~missing)
    if len(unknown):
        label = labels[unknown[:1]].tolist()[0]
        raise InputError(f"label {label!r} at position {unknown[0]} is not one of the {len(names)} classes")
    return names, codes


def _sorted(names: np.ndarray) -> np.ndarray:
    if names.dtype != object:
        return np.sort(names)
    try:
        names = np.sort(names)
    except TypeError:  # numbers beside text
        names = np.array(sorted(names, key=lambda name: (type(name).__name__, str(name))), dtype=object)
    # Numbers and booleans were objects only to hold the gaps.
    same_type = len({type(name) for name in names}) == 1
    return np.array(names.tolist()) if same_type and isinstance(names[0], int | float | np.number) else names


def with_gaps(classes: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The labels that `codes` stand for, with None for a missing one."""
    return classes[codes] if (codes != MISSING).all() else np.array([*as_objects(classes), None], dtype=object)[codes]
