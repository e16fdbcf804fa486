"""What a loss must know of torch's compilers, function transforms and checkpointing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import torch
from torch.utils.module_tracker import ModuleTracker

Result = TypeVar("Result")


def is_traced() -> bool:
    """Whether operations are being recorded, by `torch.compile`, `torch.export` or `torch.jit.trace`."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def is_recomputing() -> bool:
    """Whether a backward pass is under way, so that a forward call is a checkpoint's second run."""
    return not torch.compiler.is_compiling() and ModuleTracker().is_bw


def may_be_checkpointed() -> bool:
    """Whether hooks take over what autograd saves, as they do inside `checkpoint(use_reentrant=False)`."""
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return False
    except RuntimeError:
        return True


def untraced(function: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    """Call `function` so that the tensors which it makes are ordinary ones, which later calls can use.

    Under `torch.export`, `torch.func` or inference mode they would be stand-ins that are useless afterwards. Those
    modes belong to a thread, and a new thread is the one public way out of them all.
    """
    if torch.compiler.is_dynamo_compiling():  # it replays assignments afterwards, with the real tensors
        return function(*arguments, **options)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *arguments, **options).result()


def may_keep() -> bool:
    """Whether a result of `untraced` is safe to keep. A compiled evaluation's may be of no use for training."""
    return not torch.compiler.is_dynamo_compiling() or torch.is_grad_enabled()


def script_refusal() -> str:
    """TorchScript compiles the `forward` of every submodule, used or not. Ours compile to raising this message."""
    return (
        "a raoloss loss cannot run in TorchScript: call it outside the scripted model, "
        "or use torch.compile or torch.export"
    )
