"""RobustClassifier against gradient boosting, and cleanlab over it, on larger tables: accuracy and speed.

    python -m benchmarks larger-tables [--seeds 1] [--tables NAME ...] [--methods NAME ...]

Every method has all the threads that OMP_NUM_THREADS allows, so run it on a quiet machine.
"""

import argparse
import sys
import time
import warnings

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from sklearn.datasets import make_classification

import raoloss
from benchmarks.shared.peers import boosting, peer_inputs
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import Task, load_task

REAL = ["adult", "letter", "dry_bean", "umpire_calls"]
RATES = {"clean": 0.0, "20% wrong": 0.2}


def thresholds(rows):
    """Three classes by a credit officer's rules on six skewed columns, beside 24 useless ones."""
    X = np.random.default_rng(11).lognormal(size=(rows, 30))
    refused = (X[:, 0] < 0.5) | ((X[:, 1] > 2) & (X[:, 2] < 1.2))
    referred = (X[:, 3] > 1.5) ^ ((X[:, 4] > 0.8) & (X[:, 5] < 2.5))
    return X, np.where(refused, 0, 1 + referred)


def useless_columns(rows):
    """Two classes of four clusters each in eight columns, beside 112 useless ones."""
    settings = {"n_informative": 8, "n_redundant": 0, "n_clusters_per_class": 4, "flip_y": 0, "random_state": 11}
    return make_classification(rows, 120, **settings)


GENERATED = {"thresholds": thresholds, "useless columns": useless_columns}


def load(name):
    if name not in GENERATED:
        return load_task(name)
    X, y = GENERATED[name](32_000)
    frame = pd.DataFrame(X).add_prefix("x")
    return Task(name, "clean", frame[:12_000], y[:12_000], y[:12_000], frame[12_000:], y[12_000:])


def contestants(task, seed):
    """Each method's model and inputs. The peers get theirs already encoded, off the clock."""
    encoded = peer_inputs(task)
    cleanlab = CleanLearning(boosting(seed), seed=seed, find_label_issues_kwargs={"n_jobs": 1})
    return {
        "raoloss": (raoloss.RobustClassifier(random_state=seed), task.train, task.test),
        "boosting": (boosting(seed), *encoded),
        "cleanlab + boosting": (cleanlab, *encoded),
    }


def timed(call, *arguments):
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def run(name, condition, seed, methods):
    task = load(name)
    classes, true = np.unique(task.true, return_inverse=True)
    given = raoloss.noise.corrupt(true, RATES[condition], seed=seed)
    for method, (model, train, test) in contestants(task, seed).items():
        if method in methods:
            with warnings.catch_warnings(action="ignore"):
                fit_seconds = timed(model.fit, train, given)[1]
            predicted, seconds = min((timed(model.predict, test) for _ in range(3)), key=lambda result: result[1])
            accuracy = 100 * np.mean(classes[predicted] == task.test_labels)
            print(
                f"{name}, {condition}, {method}: {accuracy:.2f}% in {fit_seconds:.1f} s",
                file=sys.stderr,
            )
            yield {"table": name, "labels": condition, "method": method, "seed": seed} | {
                "accuracy": accuracy,
                "seconds to fit": fit_seconds,
                "thousand rows a second": len(predicted) / seconds / 1000,
            }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--tables", nargs="+", default=[*REAL, *GENERATED])
    parser.add_argument("--labels", nargs="+", choices=RATES, default=list(RATES))
    parser.add_argument("--methods", nargs="+", default=["raoloss", "boosting", "cleanlab + boosting"])
    options = parser.parse_args()
    raoloss.RobustClassifier().fit(*useless_columns(600))  # so that no import is timed
    results = pd.DataFrame(
        result
        for seed in range(options.seeds)
        for name in options.tables
        for condition in options.labels
        for result in run(name, condition, seed, options.methods)
    )
    for measure in ("accuracy", "seconds to fit", "thousand rows a second"):
        table = results.pivot_table(measure, ["table", "labels"], "method", sort=False)
        if measure == "accuracy" and options.seeds > 1 and table.shape[1] > 1:
            runs = results.pivot_table(measure, ["table", "labels", "seed"], "method")
            table["worst lead"] = (runs.pop("raoloss") - runs.max(axis=1)).groupby(["table", "labels"]).min()
        print(f"{measure}\n\n{markdown(table.round(2))}")


if __name__ == "__main__":
    main()
