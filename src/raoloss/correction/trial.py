"""A randomised trial, in which some rows rest: they get no gradient. It shows two things that nothing else can.

The first rows rest from the start, until their labels show that the inputs predict the labels at all. Later ones take
turns. What the network generalises helps resting and trained rows alike, so the gap between them is what it memorises.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.correction.noise import Sample, ramp

_RESTING_SHARE = 0.15
_EPOCHS_A_TURN, _LONGEST_FIRST_TURN = 3, 10
_SIGNIFICANT = (2.5, 3.25)  # standard errors above chance
# Even a linear model is a little better on the rows that it trains on, and the more so the less sure it is. Each
# epoch, the gap may grow by this share of the network's doubt.
_ALLOWANCE = 0.0035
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
        self.turn, self.total, self.gap, self.epochs = zero, zero, zero, zero
        self.trains = 1 - self._drawn(n_rows)
        """0 for each row that rests, and otherwise 1."""

    def update(self, sample: Sample, rows: Tensor, predicted: Tensor, epochs: Tensor) -> None:
        """Measure on `sample`, whose items are of the row numbers `rows`, and draw the rows that rest from now on."""
        resting = self._drawn(len(self.trains))[rows]
        is_testing = (self.turn == 0) & (self.signal < 1) & (self.epochs < _LONGEST_FIRST_TURN)
        # In the first epoch, no row had been trained on when it was predicted.
        unseen = torch.where(epochs <= 1, 1.0, resting)
        signal = ramp(_agreement_z_score(sample, predicted, unseen), *_SIGNIFICANT)
        self.signal = self.signal.maximum(signal * is_testing)
        is_testing = is_testing & (self.signal < 1) & (epochs < _LONGEST_FIRST_TURN)

        # A mean over more visits moves less, so the gap's growth is scaled by their number.
        growth = (_gap(sample, resting) - self.gap) * (sample.mean(sample.sums.sum(2, keepdim=True)) / 3).clamp_min(1)
        growth = growth - _ALLOWANCE * (epochs - self.epochs) * (1 - sample.mean(sample.beliefs.amax(2, keepdim=True)))
        self.total = self.total + growth * ((resting * sample.seen).any() & (epochs > 1) & (self.memorised < COMPLETE))
        self.memorised, self.epochs = self.memorised.maximum(self.total), epochs
        has_begun = (self.memorised >= BEGUN) & (self.memorising_since == 0)
        self.memorising_since = torch.where(has_begun, epochs.ceil(), self.memorising_since)

        turn = torch.where(is_testing, 0, self.turn.maximum(epochs // _EPOCHS_A_TURN))
        self.total, self.turn = torch.where(turn > self.turn, self.total.clamp_min(0), self.total), turn
        goes_on = is_testing | (epochs < 1) | ((turn > 0) & (self.memorised < COMPLETE))
        drawn = self._drawn(len(self.trains))
        self.trains, self.gap = 1 - drawn * goes_on, _gap(sample, drawn[rows])

    def _drawn(self, n_rows: int) -> Tensor:
        return ((scattered(n_rows, 0.618034, self.turn.device) + 0.382 * self.turn) % 1 < _RESTING_SHARE).float()


def _gap(sample: Sample, resting: Tensor) -> Tensor:
    belief = sample.beliefs[..., :1]
    return sample.mean(belief, 1 - resting) - sample.mean(belief, resting)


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
