"""How labels go wrong, read off the rows that the network is surest about (anchor points; Patrini et al. 2017).

All shapes are fixed and no value is read, so the host never waits. The first axis is the task: each tag is a task of
two classes, and any other head is one task.
"""

from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

_LEAST_RATE = 1e-4
# With more classes than this, a matrix is mostly empty cells, and the errors are taken to be uniform.
MOST_CLASSES_FOR_A_MATRIX = 2048
# The shift is fitted to squared beliefs, since smoothing flattens them, and is drawn towards 0 in each round.
_SHIFT_POWER, _SHIFT_ROUNDS, _SHIFT_KEPT = 2, 6, 0.97
# An anchor leads its runner-up by as much as is usual in its class, or by this much in log-belief. Among the rows
# that are surer than that, the lead tells only how much of its own label a row has been taught.
_SURE_LEAD = 2.0
# Trust in a class rises from 0 to 1 through each of these ranges:
_PRECISE = (0.4, 0.55)  # the share of all anchors that have their predicted class as the label
_ABOVE_CHANCE = (0.05, 0.15)  # Cohen's kappa of the anchors
_KEEPING_UP = (0.55, 0.85)  # the class's own kappa, over that of all
# After this many epochs, imprecise anchors are blamed on the labels more and more, rather than on the network.
_PATIENCE = 5
# Noise strikes sure rows as often as others, and overlap does not. This is the range of the ratio between the two.
_LIKE_NOISE = (0.25, 0.5)
_PRIOR_DISPUTES = 2  # so that a few rows without a dispute show nothing


def ramp(values: Tensor, low: float, high: float) -> Tensor:
    return ((values - low) / (high - low)).clamp(0, 1)


@dataclass(frozen=True)
class Sample:
    """Entries of the memory, each part of shape `(tasks, items, K)` or `(tasks, items, 1)`."""

    sums: Tensor
    classes: Tensor
    n_classes: int

    @cached_property
    def seen(self) -> Tensor:
        return (self.sums[..., :1] > 0).float()

    @cached_property
    def beliefs(self) -> Tensor:
        return F.normalize(self.sums + (1 - self.seen), 1, -1)

    @property
    def labels(self) -> Tensor:
        return self.classes[..., :1]

    def total(self, classes: Tensor, values: Tensor | float = 1.0, size: int | None = None) -> Tensor:
        """The sum of the seen items' `values` for each class, `(tasks, classes)`."""
        totals = self.sums.new_zeros(len(self.sums), size or self.n_classes)
        return totals.scatter_add_(1, classes.flatten(1), (values * self.seen).flatten(1))

    def mean(self, values: Tensor, among: Tensor | float = 1.0) -> Tensor:
        return (values * among * self.seen).sum() / (among * self.seen).sum().clamp_min(1)


def of_class(values: Tensor, classes: Tensor) -> Tensor:
    """Look up `values`, `(tasks, classes)`, for each of a sample's `classes`."""
    return values.gather(1, classes.flatten(1)).view_as(classes)


class Noise:
    """The noise as last fitted. Its tables are [task, label, class] or, with no matrix, [task, label, is label]."""

    def __init__(self, n_tasks: int, n_classes: int, has_matrix: bool) -> None:
        self.has_matrix = has_matrix
        self.shift = torch.zeros(n_tasks, n_classes, dtype=torch.float32)
        """What to add to the log-beliefs so that each class has its due share."""
        self.prior = torch.full_like(self.shift, 1 / n_classes)
        """Each true class's share."""
        self.likelihood = self._is_label().expand(n_tasks, n_classes, -1).float()
        """T[class, label], with as much of the errors as is trusted."""
        self.log_odds = self.likelihood.log()
        """What a label adds to each class's log-belief, once that is multiplied by the power."""
        self.overlap = torch.zeros(n_tasks, dtype=torch.float32)
        """From 0 to 1: how far the disputed labels look like overlap between the classes, and not like noise."""
        self.tasks = torch.arange(n_tasks)

    def lookup(self, table: Tensor, labels: Tensor, classes: Tensor) -> Tensor:
        """A table's cells for a batch, in which the tasks lie along the last axis."""
        return table[self.tasks.to(table.device), labels, classes if self.has_matrix else (classes == labels).long()]

    def fit_shift(self, sample: Sample) -> Tensor:
        """Fit the shift by expectation–maximisation, and give the sample's log-beliefs with it.

        Class weights, samplers and logit adjustment all multiply each class's probability by some factor. So does a
        rare class being learnt late. Uncorrected, the favoured classes would take in the others' rows as wrong labels.
        """
        by_task = (some.movedim(0, -1) for some in (sample.labels, sample.classes))
        likelihood = self.lookup(self.likelihood, *by_task).movedim(-1, 0)
        sharpened, shift = sample.beliefs**_SHIFT_POWER, _SHIFT_POWER * self.shift
        for _ in range(_SHIFT_ROUNDS):
            predicted = F.normalize(sharpened * of_class(shift.exp(), sample.classes), 1, -1)
            due = sample.total(sample.classes, F.normalize(predicted * likelihood, 1, -1, eps=1e-30)) + 0.5
            shift = shift + (due / (sample.total(sample.classes, predicted) + 0.5)).log()
            shift = _SHIFT_KEPT * (shift - shift.mean(1, keepdim=True))
        self.shift, self.prior = shift / _SHIFT_POWER, F.normalize(due, 1, 1)
        return sample.beliefs.log() + of_class(self.shift, sample.classes)

    def fit(self, sample: Sample, epochs: Tensor, similarity: Tensor | None) -> tuple[Tensor, Tensor]:
        """Fit the shift and T. Gives the predicted classes, and the trust in each pair."""
        top, place = self.fit_shift(sample).topk(2)
        predicted, lead = sample.classes.gather(2, place[..., :1]), top[..., :1] - top[..., 1:]
        usual_lead = sample.total(predicted, lead) / sample.total(predicted).clamp_min(1)
        self.overlap = _overlap(sample, predicted, lead, lead >= of_class(usual_lead, predicted))
        anchors = (lead >= of_class(usual_lead.clamp_max(_SURE_LEAD), predicted) - 1e-4).float()
        sizes, right = sample.total(predicted, anchors), sample.total(predicted, anchors * (predicted == sample.labels))
        precision = (right.sum(1, keepdim=True) / sizes.sum(1, keepdim=True).clamp_min(1))[..., None]
        centre = torch.cat([1 - precision, precision], 2).clamp_min(_LEAST_RATE)
        rates = _shrunk(torch.stack([sizes - right, right], 2), centre)[..., 0].clamp(_LEAST_RATE, 1 - _LEAST_RATE)

        shares = F.normalize(sample.total(sample.labels) + 0.5, 1, 1)
        kappas = (right - shares * sizes) / ((1 - shares) * (sizes + 1))
        kappa = (kappas * F.normalize(sizes, 1, 1)).sum(1, keepdim=True)
        trust = ramp(kappas / kappa.clamp_min(0.01), *_KEEPING_UP) * ramp(kappa, *_ABOVE_CHANCE)
        trust = trust * ramp(precision[..., 0] * (epochs / _PATIENCE).clamp_min(1), *_PRECISE)
        trust = torch.minimum(trust[..., None], self._of_rivals(trust))

        n_classes = sample.n_classes
        if self.has_matrix:
            pairs = sample.total(predicted * n_classes + sample.labels, anchors, n_classes**2)
            spread = _spread_of_errors(pairs.view(-1, n_classes, n_classes), shares, similarity).mT
        else:
            spread = shares[..., None]
        errors = self._of_rivals(rates) * spread * trust
        kept = 1 - (errors.sum(1) if self.has_matrix else rates * trust[..., 0])
        self.likelihood = torch.where(self._is_label(), kept[..., None], errors)
        return predicted, trust

    def weigh(self, sample: Sample, power: Tensor, trust: Tensor) -> None:
        """Set `log_odds`, with two allowances that only ever speak for the label.

        A rival must win both with the shift and without it. And a rare class is learnt late, so that all its rows
        look wrong for a time: the belief in a label is taken relative to that in the other labels of its class.
        """
        belief = sample.beliefs[..., :1]
        by_label = sample.total(sample.labels, belief) / sample.total(sample.labels).clamp_min(1)
        lag = (by_label / sample.mean(belief).clamp_min(1e-6)).clamp(1e-6, 1).log()
        handicap = (self._of_rivals(self.shift) - self.shift[..., None]).clamp_max(0) + lag[..., None]
        # The likelihood already holds the trust once.
        handicap = power * handicap + torch.xlogy(power - 1, trust)
        self.log_odds = self.likelihood.log() + handicap.masked_fill(self._is_label(), 0)

    def _is_label(self) -> Tensor:
        classes = torch.arange(self.shift.shape[1], device=self.shift.device)
        return classes[:, None] == classes if self.has_matrix else classes[:2] == 1

    def _of_rivals(self, values: Tensor) -> Tensor:
        """A value for each class, along a table's last axis. Without a matrix, every rival is an average one."""
        return values[:, None] if self.has_matrix else (values * self.prior).sum(1)[:, None, None]


def _overlap(sample: Sample, predicted: Tensor, lead: Tensor, is_sure: Tensor) -> Tensor:
    """Compares how often the label is disputed on the surer half of each class's sure rows, and on all rows."""
    usual_lead = sample.total(predicted, lead * is_sure) / sample.total(predicted, is_sure).clamp_min(1)
    surest, disputed = sample.seen * (lead >= of_class(usual_lead, predicted)), predicted != sample.labels
    expected = surest.sum(1) * (disputed * sample.seen).sum(1) / sample.seen.sum(1).clamp_min(1)
    ratio = ((disputed * surest).sum(1) + _PRIOR_DISPUTES) / (expected + _PRIOR_DISPUTES)
    return 1 - ramp(ratio, *_LIKE_NOISE)[:, 0]


def _spread_of_errors(pairs: Tensor, shares: Tensor, similarity: Tensor | None) -> Tensor:
    """The chance of each wrong label, [task, class, label], from the anchors' counts.

    It is drawn towards the labels' shares and, as far as the errors bear that out, towards the similar classes. An
    even spread would expect more wrong labels of a rare class than the class has rows.
    """
    others = 1 - torch.eye(pairs.shape[1], dtype=pairs.dtype, device=pairs.device)
    errors, centre = pairs * others, F.normalize(others * shares[:, None], 1, 2)
    if similarity is not None:
        similar, weight = F.normalize(centre * (similarity.to(pairs) + 0.003), 1, 2), pairs.new_full((), 0.5)
        for _ in range(10):
            explained = weight * similar / centre.lerp(similar, weight).clamp_min(1e-12)
            weight = (errors * explained).sum() / (errors.sum() + 1)
        centre = centre.lerp(similar, weight)
    return _shrunk(errors, centre)


def _shrunk(counts: Tensor, centre: Tensor) -> Tensor:
    """The shares along the last axis, drawn towards `centre` as far as chance explains their distance from it.

    This is the mean under a Dirichlet prior, whose strength comes from the variance over all of a task's classes.
    """
    sizes = counts.sum(2, keepdim=True)
    by_chance = (1 - centre.square().sum(2, keepdim=True)) * (sizes > 0)
    seen = (counts - sizes * centre).square().sum(2, keepdim=True) / sizes.clamp_min(1)
    excess = (seen - by_chance).sum(1, keepdim=True) / (by_chance * (sizes - 1)).sum(1, keepdim=True).clamp_min(1e-6)
    strength = 1 / excess.clamp(1e-4, 0.8) - 1
    return (counts + strength * centre) / (sizes + strength)
