"""Run learners: here, one after another, or wherever joblib sends them."""

from collections.abc import Callable, Iterator
from typing import Any

from joblib import Parallel, delayed

from raoloss.classifier.problem import Candidate, Learner, Problem
from raoloss.features.workers import run_job

Report = Callable[[float], None]
"""Takes the share of the work that is done."""


def train(problem: Problem, learners: list[Learner], report: Report = lambda done: None) -> list[Candidate]:
    def calls() -> Iterator[Any]:
        for started, learner in enumerate(learners):
            report(started / len(learners))
            yield delayed(run_job)(learner, problem)

    # Copy-on-write, because torch warns of read-only arrays.
    candidates = Parallel(problem.n_jobs, batch_size=1, pre_dispatch="n_jobs", mmap_mode="c")(calls())
    report(1.0)
    return candidates
