"""Labels that are wrong for reasons that no column shows, so that only the random checks can tell of them.

The rate is measured after 200 answers. A run stops too early if, after any of its batches of ten, stopping is advised
while the next 50 answers would find more than five errors.
"""

import numpy as np

import raoloss
from benchmarks.shared.outcomes import OUTCOMES

DATASETS = OUTCOMES
WORST = {"rate error": "max", "rate bias": None, "covered": None, "advised to stop": None, "too early": None}


def run(name, seed, most_rows):
    X, chances = OUTCOMES[name](np.random.default_rng(seed), most_rows)
    y = chances.argmax(axis=1)
    first = raoloss.RobustClassifier(random_state=seed).fit(X, y).audit_
    for rate in (0, 0.05, 0.1, 0.15, 0.25):
        true = raoloss.noise.corrupt(y, rate, seed=np.random.default_rng([seed, len(name), round(100 * rate)]))
        review, wrong, finds_forgone = raoloss.Review(first, X, seed), y != true, []
        for _ in range(20):
            review.answer(rows := review.next(10), true[rows])
            if review.can_stop():
                finds_forgone.append(wrong[review.next(50)].sum())
        bias = review.audit.original_noise_rate - wrong.mean()
        low, high = review.audit.original_noise_rate_interval
        yield {
            "case": f"{rate:.0%} wrong",
            "rate error": abs(bias),
            "rate bias": bias,
            "covered": low <= wrong.mean() <= high,
            "advised to stop": bool(finds_forgone),
            "too early": max(finds_forgone, default=0) > 5,
        }
