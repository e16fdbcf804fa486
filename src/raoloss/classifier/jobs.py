"""Run the learners' jobs: here, one after another, or wherever joblib sends them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from joblib import Parallel, delayed, effective_n_jobs

from raoloss.classifier.problem import Candidate, Learner, Problem, Report


def train(problem: Problem, learners: list[Learner], report: Report | None = None) -> list[Candidate]:
    if not learners:
        return []
    jobs = [learner.jobs(problem) for learner in learners]
    report = report or _unheard
    watched = effective_n_jobs(problem.n_jobs) == 1  # another process cannot move this one's progress bar

    def reporter(place: int, share: float) -> Report:
        return lambda done: report((place + share + min(done, 1.0) / len(jobs[place])) / len(jobs))

    def calls() -> Iterator[Any]:
        for place, own in enumerate(jobs):
            for index, job in enumerate(own):
                if watched:
                    reporter(place, index / len(own))(0.0)
                yield delayed(job)(problem, reporter(place, index / len(own)) if watched else _unheard)

    # Copy-on-write, because torch warns of read-only arrays.
    results = iter(Parallel(problem.n_jobs, batch_size=1, mmap_mode="c")(calls()))
    by_learner = [list(islice(results, len(own))) for own in jobs]
    found = [learner.candidates(problem, own) for learner, own in zip(learners, by_learner, strict=True)]
    report(1.0)
    return [candidate for own in found for candidate in own]


def _unheard(done: float) -> None:
    pass
