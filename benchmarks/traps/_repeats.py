"""Repeated rows, whose wrong labels vouch for each other."""

import numpy as np

from benchmarks.shared.audits import audit, score_flags, table
from benchmarks.shared.tasks import TABLES
from raoloss.noise import corrupt

DATASETS = TABLES
WORST = {"F1": "min", "F1 lost": "max"}


def run(name, seed, most_rows):
    X, true = table(name, seed, most_rows)
    y, rng, every = corrupt(true, 0.2, seed=seed), np.random.default_rng(seed), np.arange(len(true))
    once = score_flags("once", audit(X, y, seed), y != true)
    yield once
    numbers = X.select_dtypes("number").columns
    for case, rows in {
        "twice": np.tile(every, 2),
        "30% repeated": np.r_[every, rng.permutation(every)[: round(0.3 * len(every))]],
        "4 jittered copies": np.tile(every, 4),
    }.items():
        rows = rng.permutation(rows)
        repeated = X.iloc[rows].reset_index(drop=True)
        if case == "4 jittered copies":
            jitter = 0.05 * X[numbers].std().to_numpy() * rng.standard_normal((len(rows), len(numbers)))
            repeated = repeated.assign(**(repeated[numbers] + jitter), subject=[f"S{row}" for row in rows])
        result = score_flags(case, audit(repeated, y[rows], seed), (y != true)[rows])
        yield result | {"F1 lost": once["F1"] - result["F1"]}
