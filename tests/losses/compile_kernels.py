"""Compile the kernels with no GPU, from the launchers' own arguments. It is a script, as the tests interpret Triton."""

from functools import partial
from unittest import mock

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

import raoloss
from raoloss.losses import gpu

# Between them they have every dtype and sum, the arguments that may be None, and sizes of 1, which become constants.
CASES = [
    (90, raoloss.FisherRaoLoss(label_smoothing=0.1), torch.zeros(16, 8192, dtype=torch.bfloat16)),
    (90, raoloss.BrierLoss(reduction="sum", ignore_index=1), torch.zeros(1, 1)),
    (90, raoloss.NCERCELoss(torch.ones(3), reduction="none"), torch.zeros(2, 3, 16, dtype=torch.float16)),
    (80, raoloss.FisherRaoLoss(), torch.zeros(16, 1000, dtype=torch.bfloat16)),
    (80, raoloss.GeneralizedCrossEntropyLoss(label_smoothing=0.1), torch.zeros(3, 10, dtype=torch.float64)),
]


def compiling(kernel, grid):
    """Stands in for `kernel[grid]`."""
    return partial(kernel.warmup, grid=grid)


def compile_step(capability, loss, logits):
    target = GPUTarget("cuda", capability, 32)
    driver.set_active(mock.Mock(get_current_device=lambda: capability, get_current_target=lambda: target))
    loss(logits.requires_grad_(), torch.zeros_like(logits[:, 0], dtype=torch.long)).sum().backward()
    assert "cpu" in gpu.DEVICES


if __name__ == "__main__":
    gpu.DEVICES.add("cpu")
    JITFunction.__getitem__ = compiling
    for case in CASES:
        compile_step(*case)
