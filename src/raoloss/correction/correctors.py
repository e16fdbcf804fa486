"""From a batch's predictions and labels to the targets to train on: with a memory of each row, or without."""

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from raoloss.correction.beliefs import Beliefs
from raoloss.correction.generalisation import Generalisation
from raoloss.correction.ledger import NO_LABEL, Ledger, summarise
from raoloss.correction.memorisation import BEGUN, COMPLETE, Memorisation
from raoloss.correction.noise import NoiseEstimate
from raoloss.correction.state import State
from raoloss.errors import InputError

# The power of the beliefs. A gentle one lets hard rows win the network over; a strict one stops wrong ones doing so.
_GENTLE, _STRICT, _WITHOUT_ROWS = 1.5, 6.0, 3.0
# A network that disputes more of its anchors than this has learnt little, unless it is already memorising.
_CREDIBLE_RATE, _INCREDIBLE_RATE = 0.45, 0.6
# In visits. Until the network memorises, its latest predictions are its best. Afterwards its early ones are.
_SHORTEST_MEMORY, _LONGEST_MEMORY = 4, 20
_SAMPLE_A_CALL, _CALLS_A_FIT, _RECENT = 2048, 16, 1 << 14


class Corrector(State):
    """`observe` a batch, take its `targets`, and then `fit` if that is due. Batches are flat, with a label a row.

    A row whose prediction is NaN is not observed.
    """

    def __init__(self, size: int, n_classes: int, has_space: bool) -> None:
        self.ledger, self.noise = Ledger(size), NoiseEstimate(n_classes, has_space)

    @property
    def sharpness(self) -> float:
        return _WITHOUT_ROWS

    @property
    def trust(self) -> float:
        """The posterior's share of a target. The rest stays with the label."""
        return 1 - _progress(self.noise.rate.item(), _CREDIBLE_RATE, _INCREDIBLE_RATE)

    def targets(self, beliefs: Tensor, labels: Tensor) -> Tensor:
        """q ∝ belief^sharpness · T[:, label], `(N, C)`, as far as it is trusted."""
        sharpness = self.sharpness
        log_likelihood = self.noise.log_likelihood(labels, sharpness).to(beliefs.dtype)
        log_beliefs = beliefs.clamp_min(torch.finfo(beliefs.dtype).tiny).log_()
        targets = self._trusted(log_likelihood.add_(log_beliefs, alpha=sharpness).softmax(1), labels)
        return targets.scatter_add_(1, labels.unsqueeze(1), (1 - targets.sum(1, keepdim=True)).clamp_min(0))

    def _trusted(self, posterior: Tensor, labels: Tensor) -> Tensor:
        return posterior.mul_(self.trust)


class RowCorrector(Corrector):
    """Believes each row's mean prediction, and the more strictly the more the network memorises."""

    def __init__(self, n_rows: int, n_classes: int, has_space: bool) -> None:
        super().__init__(n_rows, n_classes, has_space)
        self.beliefs, self.memorisation = Beliefs(n_rows, n_classes), Memorisation(n_rows)
        self.generalisation = Generalisation(n_rows)
        self.visits = np.zeros(n_rows, dtype=np.int32)
        self.memorising_since = np.zeros((), dtype=np.int64)
        self._seen, self._epochs = np.zeros((), dtype=np.int64), np.zeros((), dtype=np.int64)

    @property
    def sharpness(self) -> float:
        return self._as_it_memorises(_GENTLE, _STRICT)

    def _as_it_memorises(self, at_first: float, at_last: float) -> float:
        return at_first + (at_last - at_first) * _progress(self.memorisation.total.item(), BEGUN, COMPLETE)

    @property
    def trust(self) -> float:
        return max(super().trust, _progress(self.memorisation.total.item(), 0, BEGUN))

    def observe(self, p: Tensor, labels: Tensor, rows: np.ndarray) -> None:
        batch = _from_all_ranks(rows, p.float().cpu().numpy(), labels.cpu().numpy())
        self._seen += len(batch[0])
        lost = np.isnan(batch[1][:, 0])
        self._remember(*([part[~lost] for part in batch] if lost.any() else batch))

    def _remember(self, rows: np.ndarray, p: np.ndarray, labels: np.ndarray) -> None:
        _check_labels(rows, labels, self.ledger.labels[rows])
        rows, p, labels = _once_each(rows, p, labels)
        self.visits[rows] = visits = self.visits[rows] + 1
        self.memorisation.visit(rows, visits, p[np.arange(len(p)), labels], self.generalisation.holds_out(rows))
        remembered = round(self._as_it_memorises(_SHORTEST_MEMORY, _LONGEST_MEMORY))
        share = 1 / np.minimum(visits, remembered, dtype=np.float32)
        self.beliefs[rows] = beliefs = self.beliefs[rows].lerp_(torch.from_numpy(p), torch.from_numpy(share[:, None]))
        self.ledger.write(rows, labels, summarise(beliefs.numpy(), labels))

    @property
    def is_due(self) -> bool:
        return self._seen.item() >= len(self.visits)

    def fit(self, similarity: Tensor | None) -> None:
        self._seen %= len(self.visits)
        self._epochs += 1
        self.memorisation.end_epoch()
        self.estimate(similarity)
        if not self.memorising_since and self.memorisation.total >= BEGUN:
            self.memorising_since[...] = self._epochs

    def estimate(self, similarity: Tensor | None) -> None:
        """Bring the noise and the test for a signal up to date with the memory."""
        self.noise.fit(self.ledger, similarity)
        # A network that has memorised has little left to generalise, so the probes need rest no longer.
        self.generalisation.test(self.beliefs, self.ledger.labels, self.visits, last=self.memorisation.is_complete)

    def forget(self, rows: np.ndarray) -> None:
        self.ledger.labels[rows], self.visits[rows] = NO_LABEL, 0


class StreamCorrector(Corrector):
    """Believes the prediction at hand, and estimates the noise from a sample of the latest batches."""

    def __init__(self, n_classes: int, has_space: bool) -> None:
        super().__init__(_RECENT, n_classes, has_space)
        self._calls, self._written = np.zeros((), dtype=np.int64), np.zeros((), dtype=np.int64)

    def _trusted(self, posterior: Tensor, labels: Tensor) -> Tensor:
        """With no memory to steady it, a label moves only from a class that is learnt, and only to another such."""
        learnt = self.noise.learnt.to(posterior)
        return posterior.mul_(learnt).mul_(self.trust * learnt[labels].unsqueeze(1))

    def observe(self, p: Tensor, labels: Tensor) -> None:
        self._calls += 1
        sample = (~p[:, 0].isnan()).nonzero().squeeze(1)
        if len(sample) > _SAMPLE_A_CALL:
            generator = torch.Generator().manual_seed(int(self._calls))
            sample = sample[torch.randint(len(sample), (_SAMPLE_A_CALL,), generator=generator, device="cpu")]
        own = (part.cpu().numpy() for part in (labels[sample], *summarise(p[sample].float(), labels[sample])))
        given, *summary = (part[-_RECENT:] for part in _from_all_ranks(*own))
        self.ledger.write((self._written + np.arange(len(given))) % _RECENT, given, summary)
        self._written += len(given)

    @property
    def is_due(self) -> bool:
        return self._calls.item() % _CALLS_A_FIT == 0

    def fit(self, similarity: Tensor | None) -> None:
        self.noise.fit(self.ledger, similarity)


def _progress(value: float, start: float, end: float) -> float:
    return min(max((value - start) / (end - start), 0), 1)


def _from_all_ranks(*parts: np.ndarray) -> list[np.ndarray]:
    """The batches of all processes joined. They may differ in length."""
    if not (dist.is_available() and dist.is_initialized()):
        return list(parts)
    everyone = [parts] * dist.get_world_size()
    dist.all_gather_object(everyone, parts)
    return [np.concatenate(same) for same in zip(*everyone, strict=True)]


def _once_each(rows: np.ndarray, p: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A row that a batch holds several times makes one visit, with its mean prediction."""
    if len(set(rows.tolist())) == len(rows):
        return rows, p, labels
    distinct, first, places, counts = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
    _check_labels(rows, labels, labels[first][places])
    sums = np.zeros_like(p[first])
    np.add.at(sums, places, p)
    return distinct, sums / counts[:, None].astype(p.dtype), labels[first]


def _check_labels(rows: np.ndarray, labels: np.ndarray, known: np.ndarray) -> None:
    changed = (known != labels) & (known != NO_LABEL)
    if changed.any():
        row, label, earlier = (int(values[changed][0]) for values in (rows, labels, known))
        raise InputError(
            f"row {row} came with the label {earlier} before, and with {label} now. rows must be positions in the "
            "training set, as with_rows gives them, not in the batch. Validate after criterion.eval(), and call "
            "criterion.forget(rows) for labels that you have corrected"
        )
