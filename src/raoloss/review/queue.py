"""Which rows to ask about next: the likeliest errors, with rows drawn at random mixed in to measure the rest."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

_OPENING_SHARE = 0.25  # until the rate is measured
_LEAST_SHARE, _MOST_SHARE = 0.05, 0.5
# What measuring the rate, and learning the true labels, are worth against finding errors.
_VALUE_OF_MEASURING, _VALUE_OF_LEARNING = 0.2, 0.25
_SUSPECTS_COMPARED = 10
_WIDTH_OF_ONE_CHECK = 1.3  # an interval is about this wide, over the root of the number of checks


def random_order(draws: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    """The rows of the mask `labelled`, in the order in which they come as random checks."""
    order = np.argsort(draws, kind="stable")
    return order[labelled[order]]


def drawn_sample(order: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The head of the random `order` that measures best. Rows skipped in it count, and widen the interval.

    Any head of a random order is a random sample, whatever the reason that its rows were answered for.
    """
    ends = np.flatnonzero(asked[order]) + 1
    skipped = 1 - np.arange(1, len(ends) + 1) / ends
    widths = np.where(skipped <= 0.5, _WIDTH_OF_ONE_CHECK / np.sqrt(ends) + skipped, np.inf)
    return order[: ends[widths.argmin()]] if np.isfinite(widths).any() else order[:0]


def random_share(error: np.ndarray) -> float:
    """The share of answers to spend on checks, given the error probabilities of the rows still open.

    A check forgoes the finds that a suspect would give. An interval's width is spread / √checks, so the best number of
    checks goes with (spread / cost)^⅔: few while the suspects are rich, and many once they run out.
    """
    suspects = np.partition(error, -min(_SUSPECTS_COMPARED, len(error)))[-_SUSPECTS_COMPARED:]
    spread, cost = np.sqrt(np.mean(error * (1 - error))), suspects.mean() - error.mean()
    return float(np.clip(_VALUE_OF_MEASURING * (spread / max(cost, 1e-3)) ** (2 / 3), _LEAST_SHARE, _MOST_SHARE))


def by_priority(error: np.ndarray, doubt: np.ndarray, rows: np.ndarray) -> Iterator[int]:
    """`rows`, the likeliest `error` first. Among equals, a row whose true label is in doubt teaches more.

    Most callers want a few rows, so the others are sorted only when they are reached.
    """
    priority, few = (error + _VALUE_OF_LEARNING * doubt)[rows], min(200, len(rows))
    is_top = priority >= np.partition(priority, -few)[-few]
    for part in (is_top, ~is_top):
        yield from rows[part][np.argsort(-priority[part], kind="stable")].tolist()


def mix(
    suspects: Iterator[int],
    order: np.ndarray,
    asked: np.ndarray,
    answers: int,
    share: float,
    needed: int,
    leads: Sequence[int] = (),
) -> Iterator[tuple[int, bool]]:
    """Each row not yet `asked`, and whether it comes as a random check.

    The `needed` checks come sooner than `share` would bring them. The `leads` take every third place from the
    suspects.
    """
    taken = asked.copy()
    index, last_was_check = int(np.argmin(asked[order])), False  # the checks so far are the rows before `index`
    enough = index + needed
    while True:
        while index < len(order) and taken[order[index]]:
            index += 1
        if index == len(order):  # only rows with no label can be left
            yield from ((row, False) for row in suspects if not taken[row])
            return
        answers += 1
        due = max(min(_OPENING_SHARE * answers, enough), share * answers)
        # The jitter hides which rows are the checks.
        is_check = index + (answers * 0.618034) % 1 < due and not (last_was_check and share <= _MOST_SHARE)
        offered = suspects if answers % 3 else chain(leads, suspects)
        row = int(order[index]) if is_check else next(row for row in offered if not taken[row])
        taken[row], last_was_check = True, is_check
        yield row, is_check
