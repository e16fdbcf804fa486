"""A randomised trial, in which some rows rest: they get no gradient. It shows two things that nothing else can.

The first rows rest from the start, until their labels show that the inputs predict the labels at all. Later ones take
turns. What the network generalises helps resting and trained rows alike, so the gap between them is what it memorises.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.correction.noise import Sample, ramp

_RESTING_SHARE = 0.15
# A turn must outlast the optimiser's momentum on a small set, and leave every row a visit in a run of three epochs.
_EPOCHS_A_TURN, _LONGEST_FIRST_TURN = 2, 10
_SIGNIFICANT = (2.5, 3.25)  # standard errors above chance
# Even a linear model is a little better on the rows that it trains on, and the more so the less sure it is. Each
# epoch, the gap may grow by this share of the network's doubt.
_ALLOWANCE = 0.0035
# While a row's top sum is usually under this, the network is still learning the classes, and needs every row for it.
# Strictness would then teach it its own mistakes. Short runs on many classes end before they get further.
_THIN = 0.3
BEGUN, COMPLETE = 0.01, 0.025
"""From the first total on, the network is said to memorise. At the second, the trial ends."""


def scattered(n_rows: int, step: float, device: torch.device) -> Tensor:
    """A number from 0 to 1 for each row, evenly spread. It needs no generator, so all ranks and resumed runs agree."""
    return (torch.arange(n_rows, device=device) * int(step * 2**24) % 2**24).float() / 2**24


class Trial:
    def __init__(self, n_rows: int) -> None:
        zero = torch.zeros((), dtype=torch.float32)
        self.signal = zero
        """The chance that the inputs predict the labels: the highest that any test has given."""
        self.memorised = zero
        """The most that the gap in the belief in the label, summed over the turns, has been."""
        self.memorising_since = zero
        self.turn, self.measured_turn = zero, zero
        """The turn of the rows that rest, and that of an epoch ago: a rest shows only at the row's next visit."""
        self.total, self.gap, self.epochs = zero, zero, zero
        self.trains = 1 - _drawn(n_rows, self.turn)
        """0 for each row that rests, and otherwise 1."""

    def update(self, sample: Sample, rows: Tensor, predicted: Tensor, epochs: Tensor) -> None:
        """Measure on `sample`, whose items are of the row numbers `rows`, and draw the rows that rest from now on."""
        is_testing = (self.turn == 0) & (self.signal < 1) & (self.epochs < _LONGEST_FIRST_TURN)
        # In the first epoch, no row had been trained on when it was predicted.
        unseen = torch.where(epochs <= 1, 1.0, _drawn(len(self.trains), self.turn)[rows])
        signal = ramp(_agreement_z_score(sample, predicted, unseen), *_SIGNIFICANT)
        self.signal = self.signal.maximum(signal * is_testing)
        is_testing = is_testing & (self.signal < 1) & (epochs < _LONGEST_FIRST_TURN)

        # A mean over more visits moves less, so the gap's growth is scaled by their number.
        gap, spread = self._gap(sample, rows)
        growth = (gap - self.gap) * spread * (sample.mean(sample.sums.sum(2, keepdim=True)) / 3).clamp_min(1)
        growth = growth - _ALLOWANCE * (epochs - self.epochs) * (1 - sample.mean(sample.beliefs.amax(2, keepdim=True)))
        has_learnt = sample.mean(sample.sums.amax(2, keepdim=True)) > _THIN
        self.total = self.total + growth * (has_learnt & (epochs > 1) & (self.memorised < COMPLETE))
        self.memorised = self.memorised.maximum(self.total)
        has_begun = (self.memorised >= BEGUN) & (self.memorising_since == 0)
        self.memorising_since = torch.where(has_begun, epochs.ceil(), self.memorising_since)

        self.turn = self.turn.maximum(epochs // _EPOCHS_A_TURN * ~is_testing)
        # Where fits lie epochs apart, as when few of the row numbers are in use, the next one sees a whole turn.
        delay = (epochs - self.epochs < 1.5).float()
        measured_turn = self.measured_turn.maximum((epochs - delay) // _EPOCHS_A_TURN * ~is_testing)
        self.total = torch.where(measured_turn > self.measured_turn, self.total.clamp_min(0), self.total)
        self.measured_turn, self.epochs = measured_turn, epochs
        goes_on = is_testing | (has_learnt & (self.memorised < COMPLETE))
        self.trains, self.gap = 1 - _drawn(len(self.trains), self.turn) * goes_on, self._gap(sample, rows)[0]

    def _gap(self, sample: Sample, rows: Tensor) -> tuple[Tensor, Tensor]:
        """How far the rested rows' belief in their label is behind, in units of that belief's spread; and the spread.

        The two groups differ by chance, and in any other unit that difference would grow as the network gets surer.
        """
        belief, rested = sample.beliefs[..., :1], _drawn(len(self.trains), self.measured_turn)[rows]
        spread = sample.mean((belief - sample.mean(belief)).square()).sqrt().clamp_min(1e-6)
        return sample.mean(sample.mean(belief, 1 - rested) - belief, rested) / spread, spread


def _drawn(n_rows: int, turn: Tensor) -> Tensor:
    """1 for each row that rests in this turn, and otherwise 0."""
    return ((scattered(n_rows, 0.618034, turn.device) + 0.382 * turn) % 1 < _RESTING_SHARE).float()


def _agreement_z_score(sample: Sample, predicted: Tensor, among: Tensor) -> Tensor:
    """How far the predictions agree with the labels beyond chance, as in the test of Cohen's kappa."""
    if sample.classes.shape[2] < sample.n_classes:
        # A class that is on a shortlist only for being the label must not count as predicted.
        is_outsider = (predicted == sample.labels) & (sample.sums[..., :1] < sample.sums[..., -1:])
        predicted = torch.where(is_outsider, sample.classes[..., 1:2], predicted)
    guesses, labels = (sample.total(classes, among) for classes in (predicted, sample.labels))
    size, guesses, labels = labels.sum(1), F.normalize(guesses, 1, 1), F.normalize(labels, 1, 1)
    chance = (guesses * labels).sum(1)
    variance = chance + chance.square() - (guesses * labels * (guesses + labels)).sum(1)
    agreed = ((predicted == sample.labels) * among * sample.seen).sum()
    return (agreed - (size * chance).sum()) / ((size * variance).sum() + 1).sqrt()
