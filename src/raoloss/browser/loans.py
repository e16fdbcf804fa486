"""Which tab has which rows, so that no two are asked the same."""

import threading
import time
from collections.abc import Callable, Iterable
from itertools import islice

LAPSE = 300  # seconds after a tab last asked for rows
HAND = 4  # the page shows the next of these at once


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
