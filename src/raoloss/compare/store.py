"""Finished runs on disk, each named by everything that decides its results."""

from collections.abc import Mapping
from dataclasses import astuple
from importlib.metadata import version
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch

from raoloss.atomic import atomic_path
from raoloss.compare.design import Plan, Run, Score, Task
from raoloss.training import Inputs


class RunStore:
    """Losses and scores are recognised by what they compute on a fixed probe, so an edited one is run again."""

    def __init__(self, folder: Path, task: Task, plan: Plan, scores: Mapping[str, Score]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        random = np.random.default_rng(0)
        self._target = torch.arange(max(task.n_classes, 64)) % task.n_classes
        self._logits = torch.from_numpy(random.normal(0, 3, (len(self._target), task.n_classes))).float()
        guesses = random.integers(task.n_classes, size=len(task.test_labels))
        probed_scores = [(name, float(score(task.test_labels, guesses))) for name, score in scores.items()]
        data = [_fingerprint(part) for part in (task.inputs, task.labels, task.test_inputs, task.test_labels)]
        self._shared = (version("raoloss"), data, astuple(plan), probed_scores)

    def load(self, run: Run) -> pd.DataFrame | None:
        path = self._path(run)
        return pd.read_parquet(path) if path.exists() else None

    def save(self, run: Run, history: pd.DataFrame) -> None:
        with atomic_path(self._path(run)) as draft:
            history.to_parquet(draft, index=False)

    def _path(self, run: Run) -> Path:
        loss = _fingerprint(run.kernel.gradient(self._logits, self._target).numpy())
        noise = (run.noise.kind, run.noise.rate, run.noise.redrawn, joblib.hash(run.noise.transition))
        return self._folder / f"{joblib.hash(repr((self._shared, loss, noise, run.learning_rate, run.seed)))}.parquet"


def _fingerprint(array: Inputs) -> str:
    # A sparse matrix also holds flags that come and go with use.
    parts = array if isinstance(array, np.ndarray) else (array.shape, array.data, array.indices, array.indptr)
    return joblib.hash(parts)
