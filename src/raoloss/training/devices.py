"""What a device can compute."""

import torch

from raoloss.errors import InputError


def usable_device(name: str) -> torch.device:
    """The device called `name`, or an error that says why it can't be used."""
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise InputError(f"device must be a torch device such as 'cpu' or 'cuda', got {name!r}") from None
    try:
        torch.zeros(1, device=device).cpu()
    except Exception as error:  # each kind of device has an error type of its own for being absent
        raise InputError(f"device is {name!r}, but torch cannot compute on such a device here") from error
    return device


def fastest_dtype(device: str) -> torch.dtype:
    """bfloat16 is nearly three times as fast on a processor that has it, and far slower on one that has not."""
    native = device == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32
