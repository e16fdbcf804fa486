"""Every loss on the benchmark tables, with the same network, labels, learning rates and seeds.

python -m benchmarks which-loss [--cache DIR] [--seeds N] [TABLE ...] [--losses NAME ...]
"""

import argparse

import numpy as np
import pandas as pd

import raoloss
from benchmarks.shared.tasks import CONDITIONS, TABLES, load_task
from raoloss.compare import Noise, Plan, Task, grid, summarise, train_runs
from raoloss.features.featurizer import Featurizer
from raoloss.features.schema import infer_schema
from raoloss.training import Recipe

LOSSES = [
    "cross-entropy",
    "mse",
    "sce",
    "fisher-rao",
    "hellinger",
    "jensen-shannon",
    "gce",
    "mae",
    "nce+rce",
    "nce+agce",
]
KERNELS = {name: raoloss.get_loss(name).kernel for name in LOSSES}
# log 0 is −4 in these two losses' papers, and −9.21 in their authors' code.
KERNELS |= {f"{name}-9.21": raoloss.get_loss(name, log_zero=-9.21).kernel for name in ("sce", "nce+rce")}
# AdamW does not see a loss's scale, so one grid is fair to all.
RATES = [0.0002, 0.0008, 0.003, 0.012]
NOISES = [Noise(kind, rate, name=name) for name, (kind, rate) in CONDITIONS.items()]


def compare_on(table, losses, seeds, cache):
    data = load_task(table, "clean")
    schema = infer_schema(data.train)
    features = Featurizer.fit(schema, schema.parse(data.train))
    classes = np.unique(np.concatenate([data.true, data.test_labels]))
    task = Task(
        features.transform(schema.parse(data.train)).matrix(),
        classes.searchsorted(data.true),
        features.transform(schema.parse(data.test)).matrix(),
        classes.searchsorted(data.test_labels),
        len(classes),
    )
    epochs = int(np.clip(120_000 / len(data.true), 20, 100))
    runs = grid({name: KERNELS[name] for name in losses}, NOISES, RATES, seeds)
    curves = train_runs(task, runs, Plan(Recipe((64, 64), "adamw"), epochs), cache=cache)
    return summarise(curves).assign(table=table)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache")
    parser.add_argument("--losses", nargs="+", default=list(KERNELS), choices=KERNELS)
    arguments = parser.parse_args()
    results = pd.concat(
        compare_on(table, arguments.losses, arguments.seeds, arguments.cache) for table in arguments.tables
    )
    for moment, title in {"stopped": "rate and epoch tuned", "last": "rate tuned, last epoch"}.items():
        accuracy = 100 * results.pivot_table(f"{moment}_accuracy", "loss", ["noise", "table"], sort=False)
        spread = 100 * np.sqrt((results[f"{moment}_accuracy_std"] ** 2).groupby(results["noise"]).mean())
        print(f"\nTest accuracy, {title}, mean over tables")
        print(accuracy.T.groupby("noise", sort=False).mean().T.round(1).to_string())
        print("Standard error:", (spread / np.sqrt(arguments.seeds * len(arguments.tables))).round(2).to_dict())
        print(accuracy.round(1).to_string())
    print("Learning rates chosen:", results["stopped_learning_rate"].value_counts().to_dict())


if __name__ == "__main__":
    main()
