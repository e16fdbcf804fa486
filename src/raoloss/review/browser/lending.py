"""Which tab has which rows: no two are asked the same, unless an answer is due for a second opinion."""

import threading
import time
from collections.abc import Callable, Iterable
from itertools import islice

from raoloss.review.history import History
from raoloss.review.team import ROWS_TO_JUDGE

LAPSE = 300  # seconds after a tab last asked for rows
HAND = 4  # the page shows the next of these at once
_OF_ANYONE, _OF_A_SUSPECT = 10, 2  # one row in this many goes to a second reviewer


class Loans:
    """They live in memory alone. After a restart each tab names the rows that it holds, and keeps them."""

    def __init__(self) -> None:
        self._hands: dict[str, tuple[float, list[int]]] = {}
        self._lock = threading.Lock()

    def lend(self, tab: str, choose: Callable[[set[int]], Iterable[int]]) -> list[int]:
        """The tab's new hand: the first rows that `choose` gives, when it is told those of the other tabs."""
        with self._lock:
            now = time.monotonic()
            self._hands = {name: loan for name, loan in self._hands.items() if loan[0] > now and name != tab}
            hand = list(islice(choose({row for _, rows in self._hands.values() for row in rows}), HAND))
            self._hands[tab] = now + LAPSE, hand
            return hand

    def release(self, tab: str) -> None:
        with self._lock:
            self._hands.pop(tab, None)


def second_opinions(history: History, by: str) -> list[int]:
    """The rows that are set aside, enough of each reviewer's to judge them by, and a random share of the rest.

    What an answer said plays no part, so the rows that are compared show the reviewers fairly.
    """
    if by in history.team.careless:
        return []
    rows = [row for row in history.set_aside if all(vote.by != by for vote in history.votes[row])]
    compared, in_doubt = history.team.compared.copy(), history.team.suspects - history.team.careless
    for row, (vote, *others) in history.votes.items():
        if not others and row not in history.compared and history.answers[row] is not None:
            every = _OF_A_SUSPECT if vote.by in in_doubt else _OF_ANYONE
            is_due = compared[vote.by] < ROWS_TO_JUDGE or not (vote.record.draw or 0) % every
            compared[vote.by] += is_due
            if is_due and all(entry.by != by for entry in history.entries[row]):
                rows.append(row)
    return rows
