"""A second fit, after half of the flagged rows have been verified. The other half must stay flagged."""

import numpy as np

from benchmarks.shared.audits import BUNDLED, audit, score_flags
from raoloss.noise import corrupt

DATASETS = BUNDLED
WORST = {"F1": "min"}


def run(name, seed, most_rows):
    X, true = BUNDLED[name](return_X_y=True)
    y = corrupt(true, 0.2, seed=seed)
    first = audit(X, y, seed)
    flagged = np.argsort(-first.error_probability)[: first.flagged.sum()]
    for half, rows in {"top": flagged, "random": np.random.default_rng(seed).permutation(flagged)}.items():
        verified = np.isin(np.arange(len(y)), rows[: len(rows) // 2])
        for kept, original in {"kept": y, "lost": None}.items():
            second = audit(X, np.where(verified, true, y), seed, verified=verified, original_labels=original)
            yield score_flags(f"{half} half, first labels {kept}", second, y != true)
