"""A loss and its gradient on NumPy logits, without loading torch into a process that has not loaded it.

On macOS, torch and a boosting library each bring an OpenMP runtime, and two of those in one process can crash it. So
such a process has a worker compute the loss.
"""

import multiprocessing
import os
import sys
from functools import cache
from typing import TYPE_CHECKING, Literal

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

if TYPE_CHECKING:
    from raoloss.losses.modules import Loss

Quantity = Literal["value", "gradient"]


def torch_is_loaded() -> bool:
    return sys.modules.get("torch") is not None


def by_row(quantity: Quantity, loss: "str | Loss", logits: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's loss `(n,)` or gradient `(n, K)`, from float64 logits `(n, K)` and int64 class indices `(n,)`."""
    if torch_is_loaded() or multiprocessing.current_process().daemon:  # a daemon may not start processes
        return _compute(quantity, loss, logits, target)
    try:
        return _worker(os.getpid()).submit(_compute, quantity, loss, logits, target).result()
    except BaseException:  # Ctrl-C ends the worker too, so the next call needs a new one
        _worker.cache_clear()
        raise


@cache
def _worker(process_id: int) -> ProcessPoolExecutor:
    """One for each process, as a fork must not share its parent's. Unlike Python's, it needs no `__main__` guard."""
    return ProcessPoolExecutor(1)


def _compute(quantity: Quantity, loss: "str | Loss", logits: np.ndarray, target: np.ndarray) -> np.ndarray:
    import torch

    from raoloss.losses.apply import apply_loss
    from raoloss.losses.registry import formula_of

    kernel, batch = formula_of(loss), (torch.from_numpy(logits), torch.from_numpy(target))
    return (kernel.gradient(*batch) if quantity == "gradient" else apply_loss(kernel, *batch, reduction="none")).numpy()
