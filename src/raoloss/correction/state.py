"""What outlives a batch. It is kept in no buffers: DDP would send those every step, and `half()` would round them.

What is read and written row by row at every step is in NumPy, whose calls cost a fraction of torch's.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raoloss.errors import InputError


class State:
    """Its tensors and arrays, and those of any `State` that it holds, stay on the CPU and are changed in place."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # joblib and Ray hand a worker its arrays read-only.
        for name, value in state.items():
            setattr(self, name, np.require(value, requirements="W") if isinstance(value, np.ndarray) else value)

    def tensors(self) -> Iterator[Tensor]:
        for value in vars(self).values():
            if isinstance(value, State):
                yield from value.tensors()
            elif isinstance(value, Tensor | np.ndarray):
                yield torch.as_tensor(value, device="cpu")

    def packed(self) -> Tensor:
        """One tensor of bytes, which every checkpoint format can hold."""
        return torch.cat(self._bytes())

    def unpack(self, packed: Tensor) -> None:
        parts = self._bytes()
        sizes = [len(part) for part in parts]
        if packed.dtype != torch.uint8 or packed.shape != (sum(sizes),):
            raise InputError("the saved state is that of a SelfCorrectingLoss with another n_rows, n_classes or space")
        for part, saved in zip(parts, packed.split(sizes), strict=True):
            part.copy_(saved)

    def _bytes(self) -> list[Tensor]:
        return [tensor.view(-1).view(torch.uint8) for tensor in self.tensors()]
