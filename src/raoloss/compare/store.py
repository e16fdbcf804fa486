"""Finished runs on disk, each named by everything that decides its results."""

from collections.abc import Callable, Mapping
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import torch

from raoloss.atomic import atomic_path
from raoloss.compare.design import Plan, Run, Score, Task
from raoloss.training import Inputs

Results = Mapping[str, Any]
"""Arrays of numbers, by name."""


class RunStore:
    """A file for each run, named by the library's version, by what all runs share, and by the run's own `choices`.

    Both are plain values, whose `repr` says all about them.
    """

    def __init__(self, folder: Path, shared: Any) -> None:
        self._folder, self._shared = folder, (version("raoloss"), shared)

    def name(self, choices: Any) -> str:
        return joblib.hash(repr((self._shared, choices)))

    def load(self, choices: Any) -> Results | None:
        if not (path := self._folder / f"{self.name(choices)}.npz").exists():
            return None
        with np.load(path) as saved:
            return dict(saved)

    def save(self, choices: Any, results: Results) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with atomic_path(self._folder / f"{self.name(choices)}.npz") as draft, draft.open("wb") as file:
            np.savez(file, **results)

    def load_or_run(self, choices: Any, run: Callable[[], Results]) -> Results:
        if (results := self.load(choices)) is None:
            self.save(choices, results := run())
        return results


def shared_by_runs(task: Task, plan: Plan, scores: Mapping[str, Score]) -> tuple[Any, ...]:
    """Scores are recognised by what they compute on a fixed probe, so an edited one is run again."""
    guesses = np.random.default_rng(0).integers(task.n_classes, size=len(task.test_labels))
    probed = [(name, float(score(task.test_labels, guesses))) for name, score in scores.items()]
    data = [_fingerprint(part) for part in (task.inputs, task.labels, task.test_inputs, task.test_labels)]
    return data, astuple(plan), probed


def choices_of(run: Run, n_classes: int) -> tuple[Any, ...]:
    """A loss is recognised by its gradient on a fixed probe."""
    target = torch.arange(max(n_classes, 64)) % n_classes
    logits = torch.from_numpy(np.random.default_rng(0).normal(0, 3, (len(target), n_classes))).float()
    noise = (run.noise.kind, run.noise.rate, run.noise.redrawn, joblib.hash(run.noise.transition))
    return _fingerprint(run.kernel.gradient(logits, target).numpy()), noise, run.learning_rate, run.seed


def _fingerprint(array: Inputs) -> str:
    # A sparse matrix also holds flags that come and go with use.
    parts = array if isinstance(array, np.ndarray) else (array.shape, array.data, array.indices, array.indptr)
    return joblib.hash(parts)
