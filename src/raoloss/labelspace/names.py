"""Class names: their default order, and finding them however they were typed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from raoloss.errors import InputError
from raoloss.labels.spelling import spelling_key

Classes = tuple[Any, ...]
MOST_CLASSES = 25_000  # one K × K matrix of float64 is then 5 GB


def check_class_count(n_classes: int) -> None:
    if not 2 <= n_classes <= MOST_CLASSES:
        raise InputError(f"a label space needs between 2 and {MOST_CLASSES:,} classes, got {n_classes:,}")


def as_list(values: Any) -> list[Any]:
    """Plain Python values from a list, an array, a tensor or a column."""
    return values.tolist() if hasattr(values, "tolist") else list(values)


def as_classes(names: Iterable[Hashable]) -> Classes:
    classes = tuple(as_list(names))
    if repeated := [name for name, count in Counter(classes).items() if count > 1]:
        raise InputError(f"classes must be distinct, got {some(repeated)} more than once")
    return classes


def in_default_order(names: Iterable[Hashable]) -> Classes:
    """Sorted, as scikit-learn numbers classes. Numbers that were read as text sort as numbers."""
    distinct: list[Any] = sorted(set(names), key=str)
    try:
        return tuple(sorted(distinct, key=float))
    except (TypeError, ValueError):
        return tuple(distinct)


def positions(names: Iterable[Hashable], known: Sequence[Hashable], where: str) -> list[int]:
    """Each name's index in `known`: the same value or, failing that, the only one with the same spelling."""
    names = as_list(names)
    exact = {name: index for index, name in enumerate(known)}
    spellings = [spelling_key(name) for name in known]
    counts = Counter(spellings)
    loose = {text: index for index, text in enumerate(spellings) if counts[text] == 1}
    found = {name: exact.get(name, loose.get(spelling_key(name), -1)) for name in dict.fromkeys(names)}
    if missing := [name for name, index in found.items() if index < 0]:
        raise InputError(f"{where} lacks {some(missing)}; it has {some(known)}")
    return [found[name] for name in names]


def some(names: Sequence[Hashable], most: int = 5) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most} more" if len(names) > most else "")
