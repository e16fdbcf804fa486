"""Classes that were renamed after answers were given. An answer must never come to mean another class."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from raoloss.errors import InputError
from raoloss.tables.labels import Labels

Pairs = Iterable[tuple[str, str]]
"""The label that each of some records had, and the one that it has now. No reviewer has corrected these records."""

_FEWEST_ROWS = 3  # fewer may just have been relabelled
_MOST_OF_A_CLASS = 0.8


def new_names(pairs: Pairs, labels: Labels, old_classes: Collection[str]) -> dict[str, str]:
    """For each class that the data has lost, the one class that all its rows are in now, or else ""."""
    names = {}
    for old, counts in _labels_now(pairs).items():
        if not labels.find(old):
            new, *others = counts
            names[old] = "" if others or (new in old_classes and counts[new] < _FEWEST_ROWS) else new
    return names


def check_not_recoded(pairs: Pairs, labels: Labels, source: object) -> None:
    """Stop if a class's rows have moved to another, and its name is unaccounted for or has passed to other rows."""
    moves, astray = {}, {}
    for old, counts in _labels_now(pairs).items():
        new, count = counts.most_common(1)[0]
        if count >= _MOST_OF_A_CLASS * counts.total() and new != old:
            moves[old] = new
            if new != labels.find(old) and old not in labels.former_names:
                astray[old] = count
    if sum(astray.values()) >= _FEWEST_ROWS and any(labels.find(old) in (None, *moves.values()) for old in astray):
        raise recoded(moves, source)


def recoded(moves: dict[str, str], source: object) -> InputError:
    """The error for classes whose old answers cannot follow them."""
    listed = ", ".join(f"{old!r} is now {new!r}" for old, new in sorted(moves.items())[:5])
    return InputError(
        f"{source}: The classes seem to have been recoded since these answers were given: {listed}. Apply the "
        "answers to the data as it was, recode that copy, and go on with a new --out. Answers follow a class only "
        "to a name that no class had before, in a round that changes no other column."
    )


def _labels_now(pairs: Pairs) -> dict[str, Counter[str]]:
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for (old, new), count in Counter(pairs).items():
        if old and new:
            found[old][new] = count
    return found
