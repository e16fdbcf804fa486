"""Whether the inputs predict the labels at all, which only rows that the network has not trained on can show.

Every row is such a row at its first visit. If that settles nothing, a few probe rows go on resting until they do.
"""

import math

import numpy as np
import torch

from raoloss.correction.beliefs import Beliefs
from raoloss.correction.ledger import NO_LABEL
from raoloss.correction.memorisation import RESTING_SHARE, draws
from raoloss.correction.state import State

_ENOUGH_PROBES, _LARGEST_SHARE = 128, 0.25
_MOST_TESTED_ROWS, _SHUFFLES = 1000, 200


class Generalisation(State):
    def __init__(self, n_rows: int) -> None:
        self._share = min(max(_ENOUGH_PROBES / n_rows, RESTING_SHARE), _LARGEST_SHARE)
        self.chance_of_signal = torch.zeros((), dtype=torch.float64)
        """The highest that any test has given."""
        self._ended = np.zeros((), dtype=bool)

    def holds_out(self, rows: np.ndarray) -> np.ndarray:
        """The probes. In all but a small set, they are the rows that rest at their first visit anyway."""
        return np.zeros(len(rows), dtype=bool) if self._ended else draws(rows, 1) < self._share

    def test(self, beliefs: Beliefs, labels: np.ndarray, visits: np.ndarray, last: bool) -> None:
        """A permutation test of the belief in each unseen row's label. `last` ends it, whatever it finds."""
        if self._ended:
            return
        unseen = (labels != NO_LABEL) & ((visits == 1) | self.holds_out(np.arange(len(labels))))
        generator, rows = torch.Generator().manual_seed(0), np.flatnonzero(unseen)
        rows = rows[torch.randperm(len(rows), generator=generator)[:_MOST_TESTED_ROWS].numpy()]
        roots, given = beliefs[rows].sqrt(), torch.from_numpy(labels[rows]).long()  # roots, for a rare class's sake
        keys = torch.rand(_SHUFFLES, len(rows), generator=generator, dtype=torch.float32)
        shuffled = given[torch.from_numpy(keys.numpy().argsort(1))]  # torch's sort is several times as slow
        seen, by_chance = (roots.T.gather(0, some).double().sum(1) for some in (given[None], shuffled))
        z_score = (seen[0] - by_chance.mean()) / (by_chance.std() + 1e-6)
        # The odds are even at z² = log n, as in the Bayesian information criterion.
        chance = (0.5 + z_score - math.sqrt(math.log(len(rows) + 2))).clamp(0, 1)
        self.chance_of_signal.clamp_min_(chance)
        self._ended[...] = chance.item() == 1 or last
