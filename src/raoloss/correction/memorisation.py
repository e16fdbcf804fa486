"""How much the network learns of single rows' labels, measured by a randomised trial.

At each visit a tenth of the rows rest: they get no gradient. By their next visit, their labels have gained less
probability than the others'. What the network generalises helps both alike, so the difference is what it memorises.
"""

import torch
from torch import Tensor

from raoloss.correction.state import State

_RESTING_ONE_IN = 10
BEGUN = 0.03
"""From this total on, the network is said to memorise."""
COMPLETE = 0.1
"""At this total the correction is as strict as it gets, and the trial ends."""


class Memorisation(State):
    def __init__(self, n_rows: int) -> None:
        self.total = torch.zeros((), dtype=torch.float64)
        """The difference in the label's probability, summed over the epochs."""
        self._last = torch.zeros(n_rows, dtype=torch.float32)
        self._gains = torch.zeros(2, dtype=torch.float64)  # of the trained and of the resting
        self._counts = torch.zeros(2, dtype=torch.int64)

    def rests(self, rows: Tensor, visits: Tensor) -> Tensor:
        """Which rows rest at their visit of this number. It needs no generator, so every rank and resume agrees."""
        mixed = (rows + 1_000_003 * visits) & 0x7FFFFFFF
        for multiplier in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B):
            mixed = ((mixed ^ (mixed >> 15)) * multiplier) & 0x7FFFFFFF
        return (mixed < 0x7FFFFFFF // _RESTING_ONE_IN) & (self.total < COMPLETE)

    def observe(self, rows: Tensor, earlier_visits: Tensor, label_probability: Tensor) -> None:
        if self.total >= COMPLETE:
            return
        again = earlier_visits > 0
        rested = self.rests(rows, earlier_visits)[again].long()
        self._gains += rested.bincount((label_probability - self._last[rows])[again].double(), 2)
        self._counts += rested.bincount(minlength=2)
        self._last[rows] = label_probability

    def end_epoch(self) -> None:
        if self._counts.all():
            trained, rested = self._gains / self._counts
            self.total.add_(trained - rested).clamp_min_(0)
            self._gains.zero_()
            self._counts.zero_()
