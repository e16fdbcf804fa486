"""Each row's mean prediction over its visits."""

import numpy as np
import torch
from torch import Tensor

from raoloss.correction.state import State

_SHORTLIST = 32
_MOST_CELLS = 1 << 25


class Beliefs(State):
    """A table `(rows, classes)`. A large one keeps each row's likeliest classes, and spreads the rest evenly."""

    def __init__(self, n_rows: int, n_classes: int) -> None:
        self.shape = (n_rows, n_classes)
        self._classes: np.ndarray | None = None
        if n_classes <= _SHORTLIST or n_rows * n_classes <= _MOST_CELLS:
            self._values = np.full(self.shape, 1 / n_classes, dtype=np.float32)
        else:
            self._values = np.zeros((n_rows, _SHORTLIST), dtype=np.float16)
            self._classes = np.zeros((n_rows, _SHORTLIST), dtype=np.int16 if n_classes <= 1 << 15 else np.int32)

    def __getitem__(self, rows: np.ndarray | slice) -> Tensor:
        values = torch.from_numpy(self._values[rows]).float()
        if self._classes is None:
            return values
        rest = (1 - values.sum(1, keepdim=True)).clamp_min(0) / (self.shape[1] - _SHORTLIST)
        # No class on the list is below the rest, but in a row that was never stored, which comes out even.
        classes = torch.from_numpy(self._classes[rows]).long()
        return rest.repeat(1, self.shape[1]).scatter_(1, classes, values.maximum(rest))

    def __setitem__(self, rows: np.ndarray, beliefs: Tensor) -> None:
        if self._classes is not None:
            beliefs, classes = beliefs.topk(_SHORTLIST, sorted=False)
            self._classes[rows] = classes.numpy()
        self._values[rows] = beliefs.numpy()
