"""Labels that have nothing to do with the columns."""

import numpy as np

from benchmarks.shared.audits import BUNDLED, audit, score_flags, table

DATASETS = [*BUNDLED, "vehicle", "segment", "soybean"]
WORST = {"flagged": "max", "predictable": None}


def run(name, seed, most_rows):
    X, true = BUNDLED[name](return_X_y=True) if name in BUNDLED else table(name, seed, most_rows)
    shuffled = np.random.default_rng([seed, 1]).permutation(true)
    yield score_flags("shuffled labels", audit(X, shuffled, seed), np.zeros(len(true), bool))
