"""The state of `SelfCorrectingLoss` as 0.3 saved it: the bytes of its arrays, one after another, with no header."""

from typing import NamedTuple

import numpy as np

_RECENT, _KEPT_CLASSES, _MOST_CELLS, _MOST_CLASSES_FOR_A_MATRIX = 1 << 14, 32, 1 << 25, 2048
_BEGUN, _COMPLETE = 0.03, 0.1
_RESCALED = 0.01 / _BEGUN  # memorising is now measured so that it begins at 0.01


class FirstState(NamedTuple):
    entries: np.ndarray
    """`(rows, 2K)`, as `correction/memory.py` describes them."""
    visits: int
    strictness: float = 0.0
    memorised: float = 0.0
    memorising_since: float = 0.0
    signal: float = 0.0


def read_first_state(
    data: bytes, n_rows: int | None, n_classes: int, has_space: bool, length: int
) -> FirstState | None:
    """With shortlists of at most `length` classes, or None if the bytes are not those of a criterion of these sizes."""
    n, length = n_rows or _RECENT, min(length, n_classes)
    cells = n_classes**2 if has_space or n_classes <= _MOST_CLASSES_FOR_A_MATRIX else 0
    fields = [("labels", "i4", n), ("predicted", "i4", n), ("confidence", "f4", n), ("belief", "f4", n)]
    fields += [("noise", "f4", 1 + 2 * n_classes + cells)]
    is_whole = n_classes <= _KEPT_CLASSES or n * n_classes <= _MOST_CELLS
    if n_rows is None:
        fields += [("calls", "i8", 1), ("written", "i8", 1)]
    else:
        listed = [("classes", "i2" if n_classes <= 1 << 15 else "i4", n * _KEPT_CLASSES)]
        fields += [("values", "f4", n * n_classes)] if is_whole else [*listed, ("values", "f2", n * _KEPT_CLASSES)]
        fields += [("memorised", "f8", 1), ("trial", "u1", 5 * n + 32), ("signal", "f8", 1), ("ended", "u1", 1)]
        fields += [("visits", "i4", n), ("since", "i8", 1), ("counters", "i8", 2)]
    ends = np.cumsum([np.dtype(kind).itemsize * size for _, kind, size in fields])
    if len(data) != ends[-1]:
        return None
    starts = zip(fields, [0, *ends], strict=False)
    old = {name: np.frombuffer(data, kind, size, start) for (name, kind, size), start in starts}

    labels = old["labels"][:, None]
    if n_rows is None:
        values, classes = np.zeros((n, length), np.float32), (old["predicted"][:, None] + np.arange(length)) % n_classes
        values[:, 0], values[:, 1:] = old["confidence"], (1 - old["confidence"][:, None]) / (n_classes - 1)
    else:
        values = old["values"].reshape(n, -1).astype(np.float32)
        classes = np.broadcast_to(np.arange(n_classes), values.shape) if is_whole else old["classes"].reshape(n, -1)
    rivals = np.where(classes == labels, 1, -values).argsort(1)[:, : length - 1]
    beliefs = np.hstack([old["belief"][:, None], np.take_along_axis(values, rivals, 1)]).clip(1e-6)
    classes = np.hstack([labels, np.take_along_axis(classes, rivals, 1)])
    if n_rows is None:
        return FirstState(np.hstack([beliefs, classes], dtype=np.float32) * (labels >= 0), int(old["written"][0]))
    memorised = float(old["memorised"][0])
    strictness = min(max((memorised - _BEGUN) / (_COMPLETE - _BEGUN), 0), 1)
    # A mean over this many visits becomes their sum.
    sums = beliefs * old["visits"][:, None].clip(max=4 + 16 * strictness)
    entries = np.hstack([sums, classes], dtype=np.float32) * (labels >= 0)
    facts = (strictness, _RESCALED * memorised, float(old["since"][0]), float(old["signal"][0]))
    return FirstState(entries, int(old["visits"].sum()), *facts)
