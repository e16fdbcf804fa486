"""A loss and its gradient on NumPy logits, without loading torch into a process that has not loaded it.

On macOS, torch and a boosting library each bring an OpenMP runtime, and two of those in one process can crash it. So
such a process starts this module as a helper, which ends when its pipe is closed.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from typing import IO, TYPE_CHECKING, Any, Literal, cast

import numpy as np

if TYPE_CHECKING:
    from raoloss.losses.modules import Loss

Quantity = Literal["value", "gradient"]


def torch_is_loaded() -> bool:
    return sys.modules.get("torch") is not None


def by_row(quantity: Quantity, loss: "str | Loss", logits: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Each row's loss `(n,)` or gradient `(n, K)`, from float64 logits `(n, K)` and int64 class indices `(n,)`."""
    request = (quantity, loss, logits, target)
    return _compute(*request) if torch_is_loaded() else _helper(os.getpid()).ask(request)


def _compute(quantity: Quantity, loss: "str | Loss", logits: np.ndarray, target: np.ndarray) -> np.ndarray:
    import torch

    from raoloss.losses.apply import apply_loss
    from raoloss.losses.registry import formula_of

    kernel, batch = formula_of(loss), (torch.from_numpy(logits), torch.from_numpy(target))
    return (kernel.gradient(*batch) if quantity == "gradient" else apply_loss(kernel, *batch, reduction="none")).numpy()


class _Helper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def ask(self, request: tuple[Any, ...]) -> np.ndarray:
        with self._lock:
            process = self._process = self._process or self._start()
            try:
                _send(request, cast(IO[bytes], process.stdin))
                answer = pickle.load(cast(IO[bytes], process.stdout))
            except BaseException as error:  # after Ctrl-C, the next request would read this one's answer
                self._stop()
                if isinstance(error, EOFError | BrokenPipeError):
                    raise RuntimeError("the process that computes the loss has ended unexpectedly") from error
                raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    @staticmethod
    def _start() -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # so that Ctrl-C reaches the caller alone
        )

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:  # leaving it closes the pipes and waits
                process.kill()


@cache
def _helper(process_id: int) -> _Helper:
    """One for each process, as a fork must not share its parent's pipes."""
    return _Helper()


def _send(message: Any, pipe: IO[bytes]) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the answers
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        try:
            answer: Any = _compute(*request)
        except Exception as error:
            answer = error
        _send(answer, answers)


if __name__ == "__main__":
    _serve()
