"""How much the network learns of single rows' labels, measured by a randomised trial.

At each visit a tenth of the rows rest: they get no gradient. By their next visit, their labels have gained less
probability than the others'. What the network generalises helps both alike, so the difference is what it memorises.
"""

import numpy as np

from raoloss.correction.state import State

RESTING_SHARE = 0.1
BEGUN = 0.03
"""From this total on, the network is said to memorise."""
COMPLETE = 0.1
"""At this total the correction is as strict as it gets, and the trial ends."""


def draws(rows: np.ndarray, visits: np.ndarray | int) -> np.ndarray:
    """A uniform number for each row's visit of this number. It needs no generator, so every rank and resume agrees."""
    mixed = (rows + np.int64(1_000_003) * visits) & 0x7FFFFFFF
    for multiplier in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B):
        mixed = ((mixed ^ (mixed >> 15)) * multiplier) & 0x7FFFFFFF
    return mixed / 0x7FFFFFFF


class Memorisation(State):
    def __init__(self, n_rows: int) -> None:
        self.total = np.zeros(())
        """The difference in the label's probability, summed over the epochs."""
        self.resting = np.zeros(n_rows, dtype=bool)
        """Which rows got no gradient at their latest visit."""
        self._last = np.zeros(n_rows, dtype=np.float32)
        self._gains = np.zeros(2)  # of the trained and of the resting
        self._counts = np.zeros(2, dtype=np.int64)

    @property
    def is_complete(self) -> bool:
        return self.total.item() >= COMPLETE

    def visit(self, rows: np.ndarray, visits: np.ndarray, label_probability: np.ndarray, held_out: np.ndarray) -> None:
        """Count what the rows' last visits did, and draw those that rest at this one, which has the number `visits`."""
        if self.is_complete:
            self.resting[rows] = held_out
            return
        again = (visits > 1) & ~held_out
        rested = self.resting[rows][again]
        self._gains += np.bincount(rested, (label_probability - self._last[rows])[again], minlength=2)
        self._counts += np.bincount(rested, minlength=2)
        self._last[rows] = label_probability
        self.resting[rows] = held_out | (draws(rows, visits) < RESTING_SHARE)

    def end_epoch(self) -> None:
        if self._counts.all():
            trained, rested = self._gains / self._counts
            self.total[...] = max(self.total + (trained - rested), 0)
            self._gains[:], self._counts[:] = 0, 0
