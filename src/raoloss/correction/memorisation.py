"""How much the network learns of single rows' labels, measured by a randomised trial.

At each visit a tenth of the rows rest: they get no gradient. By their next visit, their labels have gained less
probability than the others'. What the network generalises helps both alike, so the difference is what it memorises.
"""

import torch
from torch import Tensor

from raoloss.correction.state import State

RESTING_SHARE = 0.1
BEGUN = 0.03
"""From this total on, the network is said to memorise."""
COMPLETE = 0.1
"""At this total the correction is as strict as it gets, and the trial ends."""


def draws(rows: Tensor, visits: Tensor | int) -> Tensor:
    """A uniform number for each row's visit of this number. It needs no generator, so every rank and resume agrees."""
    mixed = (rows + 1_000_003 * visits) & 0x7FFFFFFF
    for multiplier in (0x2C1B3C6D, 0x297A2D39, 0x45D9F3B):
        mixed = ((mixed ^ (mixed >> 15)) * multiplier) & 0x7FFFFFFF
    return mixed.double() / 0x7FFFFFFF


class Memorisation(State):
    def __init__(self, n_rows: int) -> None:
        self.total = torch.zeros((), dtype=torch.float64)
        """The difference in the label's probability, summed over the epochs."""
        self.resting = torch.zeros(n_rows, dtype=torch.bool)
        """Which rows got no gradient at their latest visit."""
        self._last = torch.zeros(n_rows, dtype=torch.float32)
        self._gains = torch.zeros(2, dtype=torch.float64)  # of the trained and of the resting
        self._counts = torch.zeros(2, dtype=torch.int64)

    @property
    def is_complete(self) -> bool:
        return self.total.item() >= COMPLETE

    def visit(self, rows: Tensor, visits: Tensor, label_probability: Tensor, held_out: Tensor) -> None:
        """Count what the rows' last visits did, and draw those that rest at this one, which has the number `visits`."""
        if self.is_complete:
            self.resting[rows] = held_out
            return
        again = (visits > 1) & ~held_out
        rested = self.resting[rows][again].long()
        self._gains += rested.bincount((label_probability - self._last[rows])[again].double(), 2)
        self._counts += rested.bincount(minlength=2)
        self._last[rows] = label_probability
        self.resting[rows] = held_out | (draws(rows, visits) < RESTING_SHARE)

    def end_epoch(self) -> None:
        if self._counts.all():
            trained, rested = self._gains / self._counts
            self.total.add_(trained - rested).clamp_min_(0)
            self._gains.zero_()
            self._counts.zero_()
