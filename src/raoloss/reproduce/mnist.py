"""Table 4 and Figure 5 of the Fisher–Rao paper, with wrong labels redrawn each epoch and with fixed ones."""

from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd

from raoloss.compare import Noise, Plan, Run, summarise, train_runs
from raoloss.progress import Progress, silent
from raoloss.report.learning_curves import plot_learning_curves
from raoloss.reproduce.mnist_files import load_mnist
from raoloss.reproduce.outcome import LOSSES, NOISE_RATES, Outcome, beside_paper
from raoloss.training import Recipe

TABLE_4 = {
    "mse": [(98.41, 0.09), (98.40, 0.10), (97.93, 0.07)],
    "cross-entropy": [(98.50, 0.04), (98.14, 0.06), (97.69, 0.16)],
    "fisher-rao": [(98.32, 0.07), (98.44, 0.05), (98.34, 0.14)],
    "hellinger": [(98.33, 0.05), (98.53, 0.03), (98.40, 0.06)],
}
# From python -m benchmarks mnist-rates, which sees no test image: each is its best, or within 0.05 points of it.
_CLEAN_RATES = {"mse": 0.45, "cross-entropy": 0.45, "fisher-rao": 0.45, "hellinger": 0.45}
_REDRAWN_RATES = {"mse": 0.15, "cross-entropy": 0.05, "fisher-rao": 0.15, "hellinger": 0.45}
# Under fixed labels the best last epoch comes from whichever rate is too small to memorise, so all losses share one.
_FIXED_RATE = 0.1
# The authors draw a replacement from all ten classes, so one in ten is the true label again.
_NOMINAL_RATES = {round(0.9 * rate, 2): rate for rate in NOISE_RATES}
_RECIPE = Recipe(hidden=(300, 100), optimizer="sgd", batch_size=64)


def reproduce_mnist(
    data: Path | None = None,
    quick: bool = False,
    cache: Path | None = None,
    n_jobs: int | None = None,
    progress: Progress = silent,
) -> Outcome:
    """With fixed labels, a twelfth of the training rows is held out to choose when to stop."""
    task = load_mnist(data)
    epochs, n_seeds = (3, 1) if quick else (40, 3)
    if quick:
        task = replace(task, inputs=task.inputs[:6000], labels=task.labels[:6000])
    train = partial(train_runs, task, cache=cache, n_jobs=n_jobs, progress=progress)
    wrong = [rate for rate in _NOMINAL_RATES if rate]
    redrawn = train(
        _runs([Noise(), *(Noise(rate=rate, redrawn=True, name="redrawn") for rate in wrong)], n_seeds),
        Plan(_RECIPE, epochs, validation_share=0),
    )
    fixed = train(
        _runs([Noise(rate=rate, name="fixed") for rate in wrong], n_seeds),
        Plan(_RECIPE, epochs, validation_share=1 / 12),
    )

    setting = f"Test accuracy (%) on MNIST after {epochs} epochs; seeds: {n_seeds}"
    fixed_table = beside_paper(summarise(fixed), TABLE_4, _NOMINAL_RATES)
    return Outcome(
        {
            "table-4": beside_paper(summarise(redrawn), TABLE_4, _NOMINAL_RATES),
            "table-4-fixed": fixed_table.drop(columns=["paper", "paper_std", "difference"]),
            "mnist-curves": pd.concat([redrawn, fixed]),
        },
        {
            "table-4": f"Table 4. {setting}. Wrong labels are redrawn each epoch, as in the authors' notebook",
            "table-4-fixed": "The same with wrong labels that stay fixed, as they do in real data",
        },
        {
            "figure-5": plot_learning_curves(redrawn, lowest=None if quick else 94),
            "figure-5-fixed": plot_learning_curves(fixed),
        },
    )


def _runs(noises: list[Noise], n_seeds: int) -> list[Run]:
    return [
        Run(name, kernel, noise, _learning_rate(name, noise), seed)
        for seed, (name, kernel), noise in product(range(n_seeds), LOSSES.items(), noises)
    ]


def _learning_rate(loss: str, noise: Noise) -> float:
    if noise.rate == 0:
        return _CLEAN_RATES[loss]
    return _REDRAWN_RATES[loss] if noise.redrawn else _FIXED_RATE
