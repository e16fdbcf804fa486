"""From a batch's predictions and labels to the targets to train on. Each step updates the memory; refits are rare."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.correction.batch import Batch
from raoloss.correction.memory import Memory, check_labels, unpacked
from raoloss.correction.noise import MOST_CLASSES_FOR_A_MATRIX, Noise, Sample, ramp
from raoloss.correction.ranks import from_all_ranks
from raoloss.correction.trial import BEGUN, COMPLETE, Trial, scattered

# Strictness, from 0 to 1, sets these two. A gentle power lets hard rows win the network over, and a strict one stops
# wrong labels doing so. Until the network memorises, its latest predictions are its best; afterwards its early ones.
_POWER, _DECAY = (1.3, 8.0), (0.75, 0.95)
_OBSERVED_STRICTNESS, _OBSERVED_EPOCHS = 0.35, 30
_HEAD_START = 0.3  # the most that is added to the belief in a label, in units of the usual top belief
_SMOOTHING = 0.3
_RARE = (0.15, 0.5)  # smoothing rises from none to all as the rarest class has this much of an even share
_SMOOTHING_FADES, _LEAD_FADES = (3, 9), (2, 4)  # epochs
# The Fisher–Rao loss has cross entropy's gradient times θ / tan θ, where cos²θ = p. From p = 0.01 on, this power of p
# is within 7% of that factor, in a third of the operations.
_FISHER_RAO_POWER = 0.4

_FEWEST_CALLS_A_FIT, _GROWTH_A_FIT = 16, 0.2
_FITTED_ITEMS, _FITTED_ITEMS_A_CLASS, _FEWEST_FITTED_ROWS = 1 << 15, 64, 1 << 11
_RECENT, _SAMPLE_A_CALL, _CALLS_AN_EPOCH = 1 << 14, 1 << 11, 100  # without rows


class Corrector:
    """All that outlives a batch. It is in no buffers: DDP would send those every step, and `half()` would round them.

    Args:
        n_rows: With None, the memory holds a sample of the latest batches, which serves only to fit the noise.
        n_tags: 0 for any head but tags.
    """

    def __init__(self, n_rows: int | None, n_classes: int, n_tags: int = 0, has_space: bool = False) -> None:
        self.n_rows, self.n_classes, self.n_tags = n_rows, n_classes, n_tags
        self.calls = self.calls_at_fit = self.visits = self.visits_at_fit = 0
        self.rows_in_use = n_rows or 0
        self.is_observed = False
        """Whether the beliefs come from `observe`, and not from the calls that train."""
        with torch.device("cpu"), torch.inference_mode(False):
            self.memory = Memory(n_rows or _RECENT, n_classes, n_tags or 1)
            self.noise = Noise(n_tags or 1, n_classes, has_space or n_classes <= MOST_CLASSES_FOR_A_MATRIX)
            self.trial = Trial(n_rows or 0)
            zero = torch.zeros((), dtype=torch.float32)
            self.strictness = zero
            # With no memory to steady it, any power over 1 would confirm a young network's mistakes.
            self.power, self.decay = zero + (_POWER[0] if n_rows else 1), zero + _DECAY[0]
            self.head_start = torch.zeros(self.memory.length, n_tags or 1, dtype=torch.float32)
            """What is added to a shortlist's sums before they judge the label. Only the label gets any."""
            self.even_share = zero
            """What smoothing adds to each class, beside a posterior that sums to 1."""
            self.lead = zero + _FISHER_RAO_POWER
            self.lead_offsets = -self.lead * self.noise.prior.log()

    def tensors(self) -> Iterator[tuple[Any, str, Tensor]]:
        """Each tensor, after the object that holds it and its name there."""
        for holder in (self, self.memory, self.noise, self.trial):
            yield from ((holder, name, value) for name, value in vars(holder).items() if isinstance(value, Tensor))

    def move(self, device: torch.device) -> None:
        if self.power.device != device:
            for holder, name, tensor in self.tensors():
                setattr(holder, name, tensor.to(device))

    def observe(self, batch: Batch, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Add a batch's predictions to its rows' entries, and give their new sums and classes."""
        log_p, labels, ignored, _ = batch
        earlier = self.memory.read(rows, labels.shape[2])
        sums, classes = unpacked(earlier)
        sums = self.memory.probabilities(log_p).scatter_add_(1, classes, sums * self.decay)
        shortlist = self.memory.shortlist(sums, labels)
        own = torch.where(ignored, earlier, torch.cat(shortlist, 1))
        everyone = list(zip(from_all_ranks(rows), from_all_ranks(own), strict=True))
        self.calls, self.visits = self.calls + 1, self.visits + sum(len(numbers) for numbers, _ in everyone)
        # The check costs several launches, so an accelerator makes it only in a step that refits.
        if rows.is_cpu or self.is_due():
            check_labels(earlier, labels, ignored, rows)
        for numbers, entries in everyone:
            self.memory.write(numbers, entries)
        if rows.is_cpu:  # a row may have come twice in this batch
            check_labels(self.memory.read(rows, labels.shape[2]), labels, ignored, rows)
        return shortlist

    def observe_sample(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Without rows: remember a sample, and give each label's probability beside the likeliest class's."""
        log_p, labels, ignored, has_tags = batch
        n_rows, _, n_positions = labels.shape
        # Odd strides keep the sample off any one column of an image.
        row_stride = n_rows // _SAMPLE_A_CALL | 1
        stride = 1 if has_tags else min(n_rows * n_positions // _SAMPLE_A_CALL, n_positions - 1) | 1
        some = (slice(self.calls % row_stride, None, row_stride), slice(None), slice(self.calls % stride, None, stride))
        shortlist = self.memory.shortlist(self.memory.probabilities(log_p[some]), labels[some])
        own = torch.cat(shortlist, 1).masked_fill_(ignored[some], 0)
        for entries in from_all_ranks(own if has_tags else own.mT.flatten(0, 1)[..., None]):
            start = min(self.visits % _RECENT, _RECENT - len(entries))
            self.memory.entries[start : start + len(entries)] = entries
            self.visits += len(entries)
        self.calls += 1
        classes = torch.cat([labels, log_p.max(1, keepdim=True).indices], 1)
        return log_p.gather(1, classes).exp_(), classes

    def recall(self, labels: Tensor, ignored: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
        """The rows' sums and classes as they stand. A row that was never seen has only its label."""
        entries = self.memory.read(rows, labels.shape[2])
        if rows.is_cpu:
            check_labels(entries, labels, ignored, rows)
        sums, classes = unpacked(entries)
        sums[:, :1].clamp_min_(self.memory.floor)
        classes[:, :1] = labels
        return sums, classes

    def posterior(self, sums: Tensor, classes: Tensor) -> Tensor:
        """q ∝ sumᵃ · T[class, label], over the shortlist."""
        log_odds = self.noise.lookup(self.noise.log_odds, classes[:, :1], classes)
        return log_odds.addcmul_(sums.log().to(log_odds), self.power).softmax(1)

    def targets(self, sums: Tensor, classes: Tensor) -> Tensor:
        """Where errors look like overlap, only a sure rival overrules a label. Rows of no class then stay unsure."""
        return self.posterior(sums + self.head_start, classes)

    def fisher_rao_factors(self, log_p: Tensor, classes: Tensor) -> Tensor:
        """While the memory is thin, each class of the posterior is trained on as by the Fisher–Rao loss.

        Probabilities are taken relative to what is usual for the label, so that neither the start of a run nor a
        rare class is slowed.
        """
        offsets = self.lead_offsets[self.noise.tasks, classes[:, :1]]
        return torch.addcmul(offsets, log_p.gather(1, classes), self.lead).clamp_max_(0).exp_()

    def is_due(self) -> bool:
        """After each epoch. Fewer rows may be in use than is known here, so early on it is more often."""
        calls = self.calls - self.calls_at_fit
        ends_epoch = calls >= _CALLS_AN_EPOCH
        if self.n_rows:
            ends_epoch = self.visits // self.rows_in_use > self.visits_at_fit // self.rows_in_use
        return ends_epoch or calls >= max(_FEWEST_CALLS_A_FIT, _GROWTH_A_FIT * self.calls)

    def fit(self, similarity: Tensor | None) -> None:
        self.calls_at_fit, self.visits_at_fit = self.calls, self.visits
        sample, rows, n_seen = self._sample()
        epochs = self.visits / n_seen.clamp_min(1) if self.n_rows else torch.ones_like(self.power)
        if self.n_rows and epochs.is_cpu and epochs >= 2:  # an accelerator is never waited for
            self.rows_in_use = max(int(n_seen), 1)
        predicted, trust = self.noise.fit(sample, epochs, similarity)
        if self.n_rows:
            self.trial.update(sample, rows, predicted, epochs)
            self._schedule(sample, epochs)
        self.noise.weigh(sample, self.power, trust)

    def _schedule(self, sample: Sample, epochs: Tensor) -> None:
        # The sums lack the classes beyond the shortlist, so they are divided by what all classes would add up to.
        whole = ((1 - self.decay**epochs) / (1 - self.decay)).maximum(sample.sums.sum(2, keepdim=True))
        beliefs = sample.sums[..., :1] / whole
        # Weighing each belief by itself leaves out the wrong labels, which have little.
        usual = sample.total(sample.labels, beliefs.square()) / sample.total(sample.labels, beliefs).clamp_min(1e-12)
        top = sample.sums.amax(2).sum(1) / sample.seen.sum((1, 2)).clamp_min(1)
        self.head_start = F.pad((_HEAD_START * self.noise.overlap * top)[None], (0, 0, 0, self.memory.length - 1))
        self.lead = _FISHER_RAO_POWER * (1 - ramp(epochs, *_LEAD_FADES))
        self.lead_offsets = -self.lead * usual.clamp_min(1e-6).log()

        # Rows may not be resting for a user who trains on `targets`, so with `observe` time stands in for the trial.
        by_time = self.is_observed * _OBSERVED_STRICTNESS * ramp(epochs, 0, _OBSERVED_EPOCHS)
        self.strictness = self.strictness.maximum(ramp(self.trial.memorised, BEGUN / 2, COMPLETE)).maximum(by_time)
        self.power, self.decay = _between(_POWER, self.strictness), _between(_DECAY, self.strictness)

        # Smoothing keeps the first guesses from settling, and later slows memorising. It harms a model that is too
        # small to memorise. It also drowns a rare class.
        at_first = (1 - ramp(epochs, *_SMOOTHING_FADES)) * (1 - self.strictness)
        needed = (at_first + ramp(self.trial.memorised, BEGUN / 2, 1.5 * BEGUN) + self.is_observed).clamp_max(1)
        smoothing = _SMOOTHING * needed * ramp(self.n_classes * self.noise.prior.amin(), *_RARE)
        self.even_share = smoothing / (1 - smoothing) / self.n_classes * (not self.n_tags)  # tags do better without

    def _sample(self) -> tuple[Sample, Tensor, Tensor]:
        """Enough of the seen entries to fit on, each item's row number, and the number of rows that have been seen."""
        entries = self.memory.entries
        seen = entries[:, 0].any(1)
        items = max(_FITTED_ITEMS, _FITTED_ITEMS_A_CLASS * self.n_classes)
        size = min(max(items // entries.shape[2], _FEWEST_FITTED_ROWS), len(entries), max(self.visits, 1))
        rows = (seen + scattered(len(seen), 0.414214, seen.device)).topk(size, sorted=False).indices
        by_task = entries[rows].permute(2, 0, 1)
        if not self.n_tags:
            by_task, rows = by_task.flatten(0, 1)[None], rows.repeat(entries.shape[2])
        sums, classes = by_task.chunk(2, 2)
        return Sample(sums.contiguous(), classes.long().contiguous(), self.n_classes), rows[:, None], seen.sum()


def _between(ends: tuple[float, float], share: Tensor) -> Tensor:
    return ends[0] + (ends[1] - ends[0]) * share
