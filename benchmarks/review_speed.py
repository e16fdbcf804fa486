"""How long a review takes to learn from one more answer and give the next rows, on generated data.

python benchmarks/review_speed.py
"""

import time

import numpy as np
from scipy.special import softmax

import raoloss

CASES = [(100_000, 10, 1_000), (1_000_000, 10, 1_000), (100_000, 150, 1_000), (100_000, 10, 20_000)]
COLUMNS, REPEATS = 20, 7


def main():
    print("| rows | classes | answers | start, s | update: median, s | slowest, s |\n|---|---|---|---|---|---|")
    for n_rows, n_classes, n_answers in CASES:
        rng = np.random.default_rng(0)
        true, centres = rng.integers(n_classes, size=n_rows), rng.standard_normal((n_classes, COLUMNS), np.float32)
        X = centres[true] + rng.standard_normal((n_rows, COLUMNS), np.float32)
        probabilities = softmax(X @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
        audit = raoloss.audit_labels(raoloss.noise.corrupt(true, 0.2, seed=1), probabilities)
        started = time.perf_counter()
        review = raoloss.Review(audit, X)
        rows, seconds = review.next(n_answers), [time.perf_counter() - started]
        for _ in range(REPEATS):
            started = time.perf_counter()
            review.answer(rows, true[rows])
            rows = review.next(10)
            seconds.append(time.perf_counter() - started)
        figures = (f"{value:.2f}" for value in (seconds[0], np.median(seconds[1:]), max(seconds[1:])))
        print(f"| {n_rows:,} | {n_classes} | {n_answers:,} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
