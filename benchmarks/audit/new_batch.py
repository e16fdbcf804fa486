"""How often `evaluate --check` fails a batch of 500 labels: like the training labels, or worse.

Each model is fitted on 2,000 rows, and the batches are drawn from the set's other rows. About five minutes.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss import RobustClassifier, noise
from raoloss.workflow.evaluation.batch_check import check_batch

SETS = {"satimage": 0, "pendigits": 0.2, "dry_bean": 0.1, "adult": 0, "page_blocks": 0.1}
SETS |= dict.fromkeys(["umpire_calls", "agnews_noisy", "trec_weak", "jira_bugs"])  # with their own noise
N_TRAINING, N_BATCH = 2000, 500


def batches(given, true, rng):
    """By name: rows, and their labels. Those before `N_TRAINING` are training rows."""
    others, n_classes = np.arange(N_TRAINING, len(given)), true.max() + 1

    def worse(rows):
        labels = given[rows].copy()
        spoilt = rng.choice(np.flatnonzero(labels == true[rows]), N_BATCH // 10, replace=False)
        labels[spoilt] = (labels[spoilt] + rng.integers(1, n_classes, len(spoilt))) % n_classes
        return rows, labels

    like = rng.choice(others, N_BATCH, replace=False)
    weights = np.exp(rng.normal(size=n_classes))[true[others]]
    shifted = rng.choice(others, N_BATCH, replace=False, p=weights / weights.sum())
    mixed = np.r_[like, rng.choice(N_TRAINING, N_BATCH, replace=False)]
    return {
        "like": (like, given[like]),
        "other class shares": (shifted, given[shifted]),
        "10 points more": worse(like),
        "the same, and 500 training rows": (mixed, np.r_[worse(like)[1], given[mixed[N_BATCH:]]]),
        "shuffled": (like, rng.permutation(given[like])),
    }


def shares_failed(dataset, seed, n_batches):
    task, rng = load_task(dataset), np.random.default_rng(seed)
    rows = rng.permutation(len(task.train))[:8000]
    classes, true = np.unique(task.true[rows], return_inverse=True)
    given = np.searchsorted(classes, task.given[rows])
    if SETS[dataset]:
        given = noise.corrupt(true, SETS[dataset], "uniform", seed)
    table = task.train.iloc[rows]
    model = RobustClassifier(encoder=None, random_state=seed).fit(table[:N_TRAINING], given[:N_TRAINING])._model
    features = model.reader.features(model.reader.table(table))
    predictions, is_seen = model.probabilities_from(features), np.arange(len(features)) < N_TRAINING
    results = [
        {
            name: check_batch(model.baseline, model.target, labels, predictions[some], is_seen[some])["worse"]
            for name, (some, labels) in batches(given, true, rng).items()
        }
        for _ in range(n_batches)
    ]
    return pd.DataFrame(results).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--batches", type=int, default=100)
    options = parser.parse_args()
    runs = [(dataset, seed) for dataset in options.sets for seed in range(options.seeds)]
    shares = 100 * pd.DataFrame({run: shares_failed(*run, options.batches) for run in runs}).T.rename_axis(
        ["set", "seed"]
    )
    by_set = shares.groupby("set", sort=False)
    worst = by_set.min().assign(**{name: by_set[name].max() for name in shares.columns[:2]})
    print("Batches that fail, in percent, with the worst seed's in brackets.\n")
    print(markdown(by_set.mean().map("{:.0f}".format) + worst.map(" ({:.0f})".format)))


if __name__ == "__main__":
    main()
