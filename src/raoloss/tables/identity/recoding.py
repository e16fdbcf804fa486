"""Classes that were recoded after answers were given. An answer must never come to mean another class."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from raoloss.errors import InputError
from raoloss.tables.labels.column import Labels

_FEWEST_ROWS = 3  # fewer may just have been relabelled
_MOST_LEFT = 0.2  # of the rows of a class that has moved


def check_not_recoded(pairs: Iterable[tuple[str, str]], labels: Labels, source: object) -> None:
    """Stop if a class's rows have left it, and its name is gone or has passed to the rows of another.

    `pairs` has the label that each of some records had, and the one that it has now. No answer explains a difference.
    """
    if labels.kind != "class":  # a number or a tag means the same as before
        return
    now: dict[str, Counter[str]] = defaultdict(Counter)
    for (old, new), count in Counter(pairs).items():
        if old and new:
            now[labels.find(old) or old][new] += count
    moves = {old: new.most_common(1)[0][0] for old, new in now.items() if new[old] <= _MOST_LEFT * new.total()}
    misleads = any(old not in labels.classes or old in moves.values() for old in moves)
    if misleads and sum(now[old].total() for old in moves) >= _FEWEST_ROWS:
        listed = ", ".join(f"{old!r} is now {new!r}" for old, new in sorted(moves.items())[:5])
        raise InputError(
            f"{source}: The classes seem to have been recoded since these answers were given: {listed}. Apply the "
            "answers to the data as it was, recode that copy, and go on with a new --out."
        )
