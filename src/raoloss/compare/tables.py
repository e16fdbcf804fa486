"""Which loss copes best with wrong labels on a user's own data."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from raoloss.atomic import atomic_path
from raoloss.compare.contenders import Losses, named_kernels, noises, with_known_transition
from raoloss.compare.design import Plan, Score, Task, grid
from raoloss.compare.engine import train_runs
from raoloss.compare.split import split_rows
from raoloss.compare.summary import chosen_curves, summarise
from raoloss.errors import InputError
from raoloss.labelspace.hierarchy import Hierarchy, Tree
from raoloss.labelspace.space import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.report.learning_curves import plot_learning_curves
from raoloss.report.style import save_figure
from raoloss.tables.spreadsheet import write_csv
from raoloss.training import Recipe
from raoloss.training.devices import usable_device

RESULTS, CURVES, FIGURE = "results.csv", "curves.csv", "curves.png"
_DENSE_RATES = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03)
_SPARSE_RATES = (0.0003, 0.001, 0.003, 0.01, 0.03)


def compare_losses(
    X: Any,
    y: Any,
    *,
    X_test: Any = None,
    y_test: Any = None,
    losses: Losses = ("cross-entropy", "mse", "fisher-rao", "hellinger"),
    noise_kinds: Sequence[str] = ("uniform",),
    noise_rates: Sequence[float] = (0.0, 0.2, 0.4),
    n_seeds: int = 3,
    epochs: int = 30,
    hidden: Sequence[int] | None = None,
    learning_rates: Sequence[float] | None = None,
    hierarchy: "Tree | None" = None,
    column_types: Mapping[Any, str] | None = None,
    encoder: str | None = "auto",
    device: str = "cpu",
    out: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> pd.DataFrame:
    """Train every loss under every added noise, each at its own best learning rate.

    The rate and the stopping epoch are chosen on validation rows that carry the same noise, never on test rows.

    Args:
        X: The rows, in any form that `RobustClassifier` takes.
        y: Their labels, `(rows,)`.
        X_test: Test rows. Without them, a fifth of the rows is held out and scored against its given labels.
        y_test: The test rows' labels.
        losses: Names, with any options after colons as in `"gce:q=0.5"`; or a mapping from names to modules or kernels.
            A module gets the rows of several models at once, so a row's loss must depend on that row alone.
        noise_kinds: Any of `"uniform"`, `"pair"`, `"feature"` and, with a hierarchy, `"similar"`.
        noise_rates: Shares of labels to make wrong. 0 keeps them as given.
        n_seeds: The number of runs of each setting.
        epochs: The length of each run.
        hidden: The hidden layers' widths: by default (64, 64), and none for sparse input.
        learning_rates: The rates to try: by default 0.0001 (0.0003 for sparse input) to 0.03, in steps of about 3.
        hierarchy: What `Hierarchy` takes. It adds the curved losses, and two measures of how severe mistakes are.
        column_types: As for `RobustClassifier`.
        encoder: As for `RobustClassifier`.
        device: Where to train.
        out: A folder for the results, the learning curves, and the finished runs, from which a call resumes.
        n_jobs: The number of processes, as in joblib.
        progress: Called with a stage's name and the share of it that is done.

    Returns:
        A row for each noise and loss, with the columns of `raoloss.compare.summarise` and `scored_against`.
    """
    usable_device(device)
    split = split_rows(
        X, y, X_test, y_test, column_types=column_types, encoder=encoder, device=device, progress=progress
    )
    task = split.task
    space = None
    scores: dict[str, Score] = {}
    if hierarchy is not None:
        tree = Hierarchy(hierarchy, split.classes)
        space = LabelSpace.from_hierarchy(tree, split.classes[: task.n_classes])
        scores = {"tree_distance": tree.mean_tree_distance, "outside_group": tree.share_outside_group}

    default_rates = _SPARSE_RATES if sparse.issparse(task.inputs) else _DENSE_RATES
    runs = grid(
        named_kernels([losses] if isinstance(losses, str) else losses, space),
        noises([noise_kinds] if isinstance(noise_kinds, str) else noise_kinds, noise_rates, space),
        default_rates if learning_rates is None else learning_rates,
        n_seeds,
    )
    curves = train_runs(
        task,
        [with_known_transition(run, task) for run in runs],
        Plan(_recipe(task, hidden, device), epochs),
        scores=scores,
        cache=None if out is None else Path(out, "runs"),
        n_jobs=n_jobs,
        progress=progress,
    )
    results = summarise(curves).assign(scored_against=split.scored_against)
    if out is not None:
        for name, table in ((RESULTS, results), (CURVES, curves)):
            with atomic_path(Path(out, name)) as draft:
                write_csv(table, draft)
        save_figure(plot_learning_curves(chosen_curves(curves)), Path(out, FIGURE))
    return results


def _recipe(task: Task, hidden: Sequence[int] | None, device: str) -> Recipe:
    """AdamW, whose steps ignore a loss's scale, so that one grid of rates suits every loss."""
    if hidden is None:
        hidden = () if sparse.issparse(task.inputs) else (64, 64)
    if any(width < 1 for width in hidden):
        raise InputError(f"a hidden layer needs at least one unit, got {list(hidden)}")
    batch_size = int(np.clip(2 * len(task.labels) ** 0.5, 16, 512))
    return Recipe(tuple(hidden), "adamw", batch_size, device=device)
