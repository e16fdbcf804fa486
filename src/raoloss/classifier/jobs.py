"""Run learners: here, one after another, or wherever joblib sends them."""

import os
from collections.abc import Callable, Iterator
from typing import Any

import torch
from joblib import Parallel, delayed

from raoloss.classifier.problem import Candidate, Learner, Problem

Report = Callable[[float], None]
"""Takes the share of the work that is done."""
_IMPORTING_PROCESS = os.getpid()


def train(problem: Problem, learners: list[Learner], report: Report = lambda done: None) -> list[Candidate]:
    def calls() -> Iterator[Any]:
        for started, learner in enumerate(learners):
            report(started / len(learners))
            yield delayed(_run)(learner, problem)

    # Copy-on-write, because torch warns of read-only arrays.
    candidates = Parallel(problem.n_jobs, batch_size=1, pre_dispatch="n_jobs", mmap_mode="c")(calls())
    report(1.0)
    return candidates


def _run(learner: Learner, problem: Problem) -> Candidate:
    # The multiprocessing backend forks, and a fork would wait for ever for its parent's OpenMP threads.
    if os.getpid() != _IMPORTING_PROCESS:
        torch.set_num_threads(1)
    return learner(problem)
