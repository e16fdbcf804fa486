"""Data on which an audit is apt to give a false all-clear or a false alarm. The worst run stands beside each mean.

python -m benchmarks traps [--families two-classes repeats second-fit unrelated weak] [--seeds 6] [--rows 2000]

Finished runs are kept in --out, so it resumes.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine, make_blobs
from sklearn.metrics import f1_score

import raoloss
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import TABLES, load_task, resumed
from raoloss.noise import corrupt

BUNDLED = {"wine": load_wine, "iris": load_iris, "breast cancer": load_breast_cancer}


def audit(X, y, seed, **arguments):
    with warnings.catch_warnings(action="ignore"):
        return raoloss.RobustClassifier(random_state=seed).fit(X, y, **arguments).audit_


def score(case, result, wrong):
    wrong, flagged = wrong[~result.verified], result.flagged[~result.verified]
    low, high = result.noise_rate_interval
    return {
        "case": case,
        "F1": f1_score(wrong, flagged) if wrong.any() else np.nan,
        "flagged": flagged.mean(),
        "covered": low <= wrong.mean() <= high,
        "predictable": result.predictable,
    }


def table(name, seed, most_rows):
    task = load_task(name, "clean")
    rows = np.random.default_rng(seed).permutation(len(task.true))[:most_rows]
    return task.train.iloc[rows].reset_index(drop=True), task.true[rows]


def two_classes(name, seed, most_rows):
    blobs = partial(make_blobs, 600, n_features=5, centers=2, random_state=seed)
    X, true = blobs() if name == "blobs" else load_breast_cancer(return_X_y=True)
    for rate in (0.1, 0.2, 0.3, 0.4):
        y = corrupt(true, rate, seed=seed)
        yield score(f"{rate:.0%} wrong", audit(X, y, seed), y != true)


def repeats(name, seed, most_rows):
    X, true = table(name, seed, most_rows)
    y, rng, every = corrupt(true, 0.2, seed=seed), np.random.default_rng(seed), np.arange(len(true))
    once = score("once", audit(X, y, seed), y != true)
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
        result = score(case, audit(repeated, y[rows], seed), (y != true)[rows])
        yield result | {"F1 lost": once["F1"] - result["F1"]}


def second_fit(name, seed, most_rows):
    X, true = BUNDLED[name](return_X_y=True)
    y = corrupt(true, 0.2, seed=seed)
    first = audit(X, y, seed)
    flagged = np.argsort(-first.error_probability)[: first.flagged.sum()]
    for half, rows in {"top": flagged, "random": np.random.default_rng(seed).permutation(flagged)}.items():
        verified = np.isin(np.arange(len(y)), rows[: len(rows) // 2])
        for kept, original in {"kept": y, "lost": None}.items():
            second = audit(X, np.where(verified, true, y), seed, verified=verified, original_labels=original)
            yield score(f"{half} half, first labels {kept}", second, y != true)


def unrelated(name, seed, most_rows):
    X, true = BUNDLED[name](return_X_y=True) if name in BUNDLED else table(name, seed, most_rows)
    shuffled = np.random.default_rng([seed, 1]).permutation(true)
    yield score("shuffled labels", audit(X, shuffled, seed), np.zeros(len(true), bool))


def weak(name, seed, most_rows):
    """Also what 40 answers leave flagged."""
    X, true = table(name, seed, most_rows)
    for width in (1, 2, 3):
        first = audit(X.iloc[:, :width], true, seed)
        yield score("1 to 3 columns", first, np.zeros(len(true), bool))
        review = raoloss.Review(first, X.iloc[:, :width], seed)
        for _ in range(4):
            review.answer(rows := review.next(10), true[rows])
        yield score("1 to 3 columns, 40 answers", review.audit, np.zeros(len(true), bool))


FAMILIES = {
    "two-classes": (two_classes, ["breast cancer", "blobs"]),
    "second-fit": (second_fit, BUNDLED),
    "unrelated": (unrelated, [*BUNDLED, "vehicle", "segment", "soybean"]),
    "repeats": (repeats, TABLES),
    "weak": (weak, TABLES),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--rows", type=int, default=2000, help="the most rows drawn from a table")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    runs = [
        {"family": family, "dataset": name, "seed": seed}
        for seed in range(options.seeds)
        for family in options.families
        for name in FAMILIES[family][1]
    ]
    results = resumed(
        options.out / f"traps-{options.rows}.csv",
        runs,
        lambda family, dataset, seed: FAMILIES[family][0](dataset, seed, options.rows),
    )
    measures = {"F1": "min", "F1 lost": "max", "flagged": "max", "covered": None, "predictable": None}
    wanted = {name: ["mean", worst] if worst else ["mean"] for name, worst in measures.items() if name in results}
    summary = results.groupby(["family", "case"], sort=False).agg(wanted).round(3)
    print(markdown(summary.set_axis([" ".join(name) for name in summary.columns], axis=1)))


if __name__ == "__main__":
    main()
