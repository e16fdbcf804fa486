"""Step out of mixed precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


@contextmanager
def without_autocast(tensor: Tensor) -> Iterator[torch.dtype | None]:
    """Turn autocast off on the tensor's device. Yields the dtype that it was casting to, if it was on."""
    device = tensor.device.type
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        dtype = torch.get_autocast_dtype(device)
        with torch.autocast(device, enabled=False):
            yield dtype
    else:
        yield None
