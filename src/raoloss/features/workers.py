"""What a job must do in whichever process joblib has sent it to."""

import os
from collections.abc import Callable
from typing import Any

_IMPORTING_PROCESS = os.getpid()


def run_job(job: Callable[..., Any], *arguments: Any) -> Any:
    # The multiprocessing backend forks, and a fork would wait for ever for its parent's OpenMP threads.
    if os.getpid() != _IMPORTING_PROCESS:
        import torch

        torch.set_num_threads(1)
    return job(*arguments)
