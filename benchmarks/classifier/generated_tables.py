"""RobustClassifier against boosting and tuned logistic regression, over tables that sweep rows, columns and classes.

    python -m benchmarks generated-tables [--seeds 1] [--noise 0.15] [--methods NAME ...]

Seconds are those of one thread. Finished runs are kept in --out, so it resumes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.datasets import make_classification

import raoloss
from benchmarks.classifier.added_noise import OURS, ours
from benchmarks.shared.peers import PEERS
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import Task, resumed

TEST_ROWS = 4_000
RIVALS, TIMED_PEER = ["boosting", "tuned logistic"], "cleanlab + boosting"


def wide(rng, rows, columns, classes):
    """Two columns give the chance of the second class, and the others are useless."""
    X = rng.normal(size=(rows, columns))
    return X, (rng.random(rows) < expit(4 * X[:, 0] + 3 * X[:, 1])).astype(int)


def linear(rng, rows, columns, classes):
    """Every column adds a little to each class's score."""
    X = rng.normal(size=(rows, columns))
    return X, (X @ rng.normal(size=(columns, classes))).argmax(axis=1)


def grid(rng, rows, columns, classes):
    """Cuts in two skewed columns make cells, which are dealt to the classes. The other columns are useless."""
    side = max(3, int(np.ceil(classes**0.5)))
    ranks = rng.random((rows, columns))
    cells = (ranks[:, :2] * side).astype(int) @ [side, 1]
    return -np.log1p(-ranks), rng.permutation(side**2)[cells] % classes


def clusters(rng, rows, columns, classes):
    """Three clusters a class in ten columns. Up to five more are sums of those, and the rest are useless."""
    shape = {"n_informative": 10, "n_redundant": min(5, columns - 10), "n_clusters_per_class": 3, "class_sep": 1.5}
    return make_classification(rows, columns, n_classes=classes, flip_y=0, random_state=rng.integers(2**31), **shape)


# The rows, columns and classes of each table.
FAMILIES = {
    wide: [(200, 1000, 2), (450, 200, 2), (2_000, 200, 2), (300, 2_000, 2)],
    linear: [(100, 10, 2), (400, 100, 3), (5_000, 50, 10), (1_500, 20, 36), (1_000, 10, 100)],
    grid: [(150, 10, 3), (450, 50, 3), (2_000, 20, 36), (12_000, 30, 2), (1_000, 5, 4)],
    clusters: [(300, 20, 2), (2_000, 60, 5), (2_000, 15, 36), (8_000, 120, 2), (25_000, 30, 5), (100_000, 20, 4)],
}
TABLES = {
    f"{family.__name__}, {rows:,} × {columns:,}, {classes} classes": (family, rows, columns, classes)
    for family, shapes in FAMILIES.items()
    for rows, columns, classes in shapes
}


def generate(table, noise, seed):
    family, rows, columns, classes = TABLES[table]
    X, true = family(np.random.default_rng(seed), rows + TEST_ROWS, columns, classes)
    frame, given = pd.DataFrame(X).add_prefix("x"), raoloss.noise.corrupt(true[:rows], noise, seed=seed + 1)
    return Task(table, f"{noise:.0%} wrong", frame[:rows], given, true[:rows], frame[rows:], true[rows:])


def solve(table, noise, method, seed):
    task, start = generate(table, noise, seed), time.process_time()
    answer = (PEERS | {OURS: ours})[method](task, seed)
    yield {"seconds": time.process_time() - start, "accuracy": 100 * np.mean(answer.predicted == task.test_labels)}


def summary(results):
    by_run = results.pivot_table(["accuracy", "seconds"], ["table", "seed"], "method", sort=False)
    accuracy, seconds = by_run["accuracy"], by_run["seconds"]
    table = accuracy.groupby("table", sort=False).mean()
    if {OURS, *RIVALS} <= set(accuracy):
        table["worst lead"] = (accuracy[OURS] - accuracy[RIVALS].max(axis=1)).groupby("table").min()
    if {OURS, TIMED_PEER} <= set(seconds):
        table["seconds"] = seconds[OURS].groupby("table").mean()
        table["over cleanlab's"] = table["seconds"] / seconds[TIMED_PEER].groupby("table").mean()
    return markdown(table.round(1))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--noise", type=float, default=0.15, help="the share of labels moved to any other class")
    parser.add_argument("--methods", nargs="+", choices=[OURS, *PEERS], default=[OURS, *RIVALS, TIMED_PEER])
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    if OURS in options.methods:
        ours(
            generate(next(name for name in TABLES if name.startswith("linear")), 0, 0), 0
        )  # so that no import is timed
    runs = [
        {"table": table, "noise": options.noise, "method": method, "seed": seed}
        for seed in range(options.seeds)
        for table in TABLES
        for method in options.methods
    ]
    print(summary(resumed(options.out / "generated-tables.csv", runs, solve)))


if __name__ == "__main__":
    main()
