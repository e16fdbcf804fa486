"""What the network has predicted for each row: a decaying sum of its probabilities, for a shortlist of classes.

An *entry* holds K sums and then their K classes, along axis 1. The label comes first, and then its likeliest rivals.
A batch of entries is `(rows, 2K, positions)`, where a position is a token or a tag. An unseen entry is all zeros.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from raoloss.errors import InputError

SHORTLIST = 10
_LEAST_PROBABILITY = 1e-6


def unpacked(entries: Tensor) -> tuple[Tensor, Tensor]:
    """The sums and the classes."""
    sums, classes = entries.chunk(2, 1)
    return sums, classes.long()


class Memory:
    """A table of entries. One tensor holds sums and classes, so that a step reads and writes each row once."""

    def __init__(self, n_rows: int, n_classes: int, n_positions: int) -> None:
        self.length = min(n_classes, SHORTLIST)
        self.entries = torch.zeros(n_rows, 2 * self.length, n_positions, dtype=torch.float32)
        self.floor = self.entries.new_full((), _LEAST_PROBABILITY)

    def read(self, rows: Tensor, n_positions: int) -> Tensor:
        return self._first(n_positions).index_select(0, rows)

    def write(self, rows: Tensor, entries: Tensor) -> None:
        """Of a row that comes several times, one entry is kept, so it counts as one visit."""
        self._first(entries.shape[2]).index_put_((rows,), entries)

    def probabilities(self, log_p: Tensor) -> Tensor:
        """The floor replaces NaN too, so that an overflow reaches the gradient scaler but not the memory."""
        return log_p.exp().fmax(self.floor).float()

    def shortlist(self, sums: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """The sums and classes to keep, from the sums `(rows, classes, positions)` of all classes."""
        classes = sums.scatter(1, labels, torch.inf).topk(self.length, 1).indices
        return sums.gather(1, classes), classes

    def _first(self, n_positions: int) -> Tensor:
        """The table's first positions. It grows when a sequence is longer than any before."""
        if (missing := n_positions - self.entries.shape[2]) > 0:
            self.entries = F.pad(self.entries, (0, missing))
        return self.entries[..., :n_positions]


def check_labels(entries: Tensor, labels: Tensor, ignored: Tensor, rows: Tensor) -> None:
    """Refuse a row whose entry has another label."""
    sums, known = entries[:, :: entries.shape[1] // 2].chunk(2, 1)
    changed = (known != labels) & (sums > 0) & ~ignored
    try:
        sums.new_zeros(1)[changed.long()]  # on an accelerator this fails without the host having to wait
    except IndexError:
        row, label, earlier = (
            int(some.expand_as(changed)[changed][0]) for some in (rows[:, None, None], labels, known)
        )
        raise InputError(
            f"row {row} came with the label {earlier} before, and with {label} now. rows must be positions in the "
            "training set, as with_rows gives them, not in the batch. Validate under torch.no_grad(), and call "
            "criterion.forget(rows) for labels that you have corrected"
        ) from None
