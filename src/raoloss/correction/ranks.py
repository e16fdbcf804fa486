"""Share a batch's entries between the processes of `torch.distributed`."""

from functools import cache

import torch
import torch.distributed as dist
from torch import Tensor


def from_all_ranks(own: Tensor) -> list[Tensor]:
    """Each rank's tensor. They may differ in size along any axis."""
    if not (dist.is_available() and dist.is_initialized()):
        return [own]
    shapes = torch.stack(_gathered(torch.tensor(own.shape, device="cpu"), _host_group(dist.group.WORLD)))
    padded = own.new_zeros(shapes.amax(0).tolist())
    padded[tuple(map(slice, own.shape))] = own
    return [theirs[tuple(map(slice, shape))] for theirs, shape in zip(_gathered(padded), shapes.tolist(), strict=True)]


def _gathered(tensor: Tensor, group: dist.ProcessGroup | None = None) -> list[Tensor]:
    everyone = [torch.empty_like(tensor) for _ in range(dist.get_world_size())]
    dist.all_gather(everyone, tensor, group)
    return everyone


@cache
def _host_group(world: dist.ProcessGroup) -> dist.ProcessGroup:
    """Shapes go from host to host. Sent through the accelerators, they would make each host wait for its own."""
    return dist.new_group(backend="gloo")
