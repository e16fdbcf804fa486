"""Split runs into stacks, train the stacks through joblib, and keep the finished ones."""

import math
import os
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path

import joblib
import pandas as pd
from scipy.sparse import issparse

from raoloss.compare.design import Plan, Run, Score, Task
from raoloss.compare.stack import train_stack
from raoloss.compare.store import RunStore, choices_of, shared_by_runs
from raoloss.errors import InputError
from raoloss.progress import Progress, silent

_SETTINGS = ["loss", "noise", "noise_rate", "learning_rate", "seed"]
# A step reads every dense weight, so they should fit in the processor's last cache; sparse ones only in memory.
_DENSE_WEIGHTS_A_STACK = 3_300_000
_SPARSE_WEIGHTS_A_STACK = 30_000_000
_MOST_RUNS_A_STACK = 128


def train_runs(
    task: Task,
    runs: Sequence[Run],
    plan: Plan,
    *,
    scores: Mapping[str, Score] | None = None,
    cache: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Train runs side by side in stacks, and give their learning curves.

    Args:
        task: The data.
        runs: The models to train, as from `grid`.
        plan: How to train them.
        scores: Further measures on the test rows, by name.
        cache: A folder in which each stack is saved when it finishes. A run found there is not trained again.
        n_jobs: The number of processes, as in joblib.
        progress: Called with a stage's name and the share of it that is done.

    Returns:
        A row for each run and epoch. `loss`, `noise`, `noise_rate`, `learning_rate`, `seed` and `epoch` say which.
        `train_accuracy` and `validation_accuracy` are against the noisy labels; `accuracy` and each of `scores` are on
        the test rows.
    """
    if not runs:
        raise InputError("there is nothing to compare: give at least one loss, noise rate and learning rate")
    settings = [(run.loss, run.noise.title, run.noise.rate, run.learning_rate, run.seed) for run in runs]
    if len(set(settings)) < len(settings):
        raise InputError("two runs have the same loss, noise, learning rate and seed: list each once")
    scores = scores or {}
    store = None if cache is None else RunStore(Path(cache), shared_by_runs(task, plan, scores))
    histories = {run: store.load(choices_of(run, task.n_classes)) if store else None for run in runs}
    stacks = _stacks([run for run in runs if histories[run] is None], _stack_size(task, plan))

    # In rounds, since not every backend hands results back one by one, and workers may not share our disk.
    with joblib.Parallel(n_jobs) as parallel:
        workers = max(1, joblib.effective_n_jobs(n_jobs))
        for start in range(0, len(stacks), workers):
            progress("Training", start / len(stacks))
            now = stacks[start : start + workers]
            results = parallel(joblib.delayed(train_stack)(task, stack, plan, scores) for stack in now)
            for run, history in zip(chain(*now), chain(*results), strict=True):
                histories[run] = history
                if store:
                    store.save(choices_of(run, task.n_classes), history)
    progress("Training", 1.0)
    curves = pd.concat(map(pd.DataFrame, histories.values()), keys=settings, names=_SETTINGS)
    return curves.reset_index(_SETTINGS).reset_index(drop=True)


def _stack_size(task: Task, plan: Plan) -> int:
    weights = sum(a * b for a, b in pairwise([task.inputs.shape[1], *plan.recipe.hidden, task.n_classes]))
    budget = _SPARSE_WEIGHTS_A_STACK if issparse(task.inputs) else _DENSE_WEIGHTS_A_STACK
    return min(max(budget // weights, 1), _MOST_RUNS_A_STACK)


def _stacks(runs: Sequence[Run], most: int) -> list[list[Run]]:
    """Stacks of about equal size, each with one seed, since its members share their rows and batch order."""
    stacks = []
    for seed in sorted({run.seed for run in runs}):
        alike = [run for run in runs if run.seed == seed]
        size = math.ceil(len(alike) / math.ceil(len(alike) / most))
        stacks += [alike[start : start + size] for start in range(0, len(alike), size)]
    return stacks
