"""Table 3 and Figure 4 of the Fisher–Rao paper, in the setting of its authors' notebooks."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from raoloss.compare import Noise, Plan, Task, grid, summarise, train_runs
from raoloss.progress import Progress, silent
from raoloss.report.learning_curves import plot_learning_curves
from raoloss.reproduce.outcome import LOSSES, NOISE_RATES, Outcome, beside_paper
from raoloss.training import Recipe

TABLE_3 = {
    "mse": [(88.39, 0.70), (74.43, 0.41), (64.08, 0.70)],
    "cross-entropy": [(90.21, 1.27), (73.68, 0.99), (60.78, 1.15)],
    "fisher-rao": [(89.64, 0.80), (77.83, 0.71), (67.38, 0.46)],
    "hellinger": [(89.36, 1.18), (78.43, 0.66), (68.49, 1.07)],
}
_RATES = (0.0025, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16)
_RECIPE = Recipe(hidden=(80, 40, 20), optimizer="sgd", batch_size=20)


def reproduce_synthetic(
    quick: bool = False, cache: Path | None = None, n_jobs: int | None = None, progress: Progress = silent
) -> Outcome:
    """Choose each rate on noisy validation rows, then train again on all rows, as many as the paper had."""
    rates, epochs, n_seeds = ((0.02, 0.08), 3, 1) if quick else (_RATES, 20, 5)
    train = partial(train_runs, _task(), cache=cache, n_jobs=n_jobs, progress=progress)
    plan = Plan(_RECIPE, epochs)
    runs = grid(LOSSES, [Noise(rate=rate) for rate in NOISE_RATES], rates, n_seeds)
    search = summarise(train(runs, plan))

    chosen = search.set_index(["loss", "noise_rate"])["last_learning_rate"]
    runs = [run for run in runs if run.learning_rate == chosen[run.loss, run.noise.rate]]
    curves = train(runs, replace(plan, validation_share=0))
    table = beside_paper(summarise(curves), TABLE_3, {rate: rate for rate in NOISE_RATES})
    return Outcome(
        {"table-3": table, "synthetic-rate-search": search, "synthetic-curves": curves},
        {"table-3": f"Table 3. Test accuracy (%) on synthetic data after {epochs} epochs; seeds: {n_seeds}"},
        {"figure-4": plot_learning_curves(curves)},
    )


def _task() -> Task:
    inputs, labels = make_classification(
        10_000,
        100,
        n_informative=100,
        n_redundant=0,
        n_classes=10,
        n_clusters_per_class=1,
        class_sep=1.2,
        flip_y=0,
        random_state=10,
    )
    inputs, test_inputs, labels, test_labels = train_test_split(
        inputs.astype(np.float32), labels, test_size=0.2, random_state=42
    )
    return Task(inputs, labels, test_inputs, test_labels, n_classes=10)
