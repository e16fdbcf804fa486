"""Step out of mixed precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor


def is_autocasting(tensor: Tensor) -> bool:
    # The meta device has no autocast. `torch.amp.is_autocast_available` says so too, but torch 2.11 cannot compile it.
    return not tensor.is_meta and torch.is_autocast_enabled(tensor.device.type)


@contextmanager
def without_autocast(tensor: Tensor) -> Iterator[torch.dtype | None]:
    """Turn autocast off on the tensor's device. Yields the dtype that it was casting to, if it was on."""
    device = tensor.device.type
    if is_autocasting(tensor):
        dtype = torch.get_autocast_dtype(device)
        with torch.autocast(device, enabled=False):
            yield dtype
    else:
        yield None
