"""How often `evaluate --check` fails a batch of 500 labels: like the training labels, or worse.

Each model is fitted on 2,000 rows, and the batches are drawn from the set's other rows. About five minutes.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.insight._generated import FAMILIES
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss import RobustClassifier, noise
from raoloss.workflow.evaluation.batch_check import check_batch

SETS = {"satimage": 0, "pendigits": 0.2, "dry_bean": 0.1, "adult": 0, "page_blocks": 0.1}
SETS |= dict.fromkeys(["umpire_calls", "agnews_noisy", "trec_weak", "jira_bugs"])  # with their own noise
N_TRAINING, N_BATCH = 2000, 500
SHIFTED, TRIFLE = "other class shares", 0.02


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
        SHIFTED: (shifted, given[shifted]),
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
    fails, results = checker(model, table), []
    for _ in range(n_batches):
        drawn = batches(given, true, rng)
        results.append({name: fails(*batch) for name, batch in drawn.items()})
        # Where the errors lie mostly in one class, more of that class does make a batch worse.
        if np.mean((given != true)[drawn[SHIFTED][0]]) > np.mean((given != true)[:N_TRAINING]) + TRIFLE:
            results[-1][f"{SHIFTED}, truly worse"] = results[-1].pop(SHIFTED)
    return pd.DataFrame(results, dtype=float).mean()


def checker(model, table):
    parsed = model.reader.table(table)
    predictions = model.probabilities_from(model.reader.features(parsed))

    def fails(rows, labels):
        batch = parsed.iloc[rows], labels, predictions[rows], rows < N_TRAINING
        return check_batch(model, model.target, *batch)["worse"]

    return fails


def with_a_vendor(family, seed, n_batches):
    """In training, a vendor with a quarter of the rows gave every class but the first to the one before it."""
    rng = np.random.default_rng(seed)
    table, true = FAMILIES[family](rng, 8000)
    table["vendor"], mended = rng.choice(list("ABCD"), len(true)), noise.corrupt(true, 0.05, seed=seed)
    habit = (mended - 1).clip(min=0)
    given = np.where(table["vendor"] == "A", habit, mended)
    model = RobustClassifier(encoder=None, random_state=seed).fit(table[:N_TRAINING], given[:N_TRAINING])._model
    labels = {
        "like": given,
        "the vendor mended": mended,
        "a second vendor does it": np.where(table["vendor"] == "B", habit, given),
        "mended, but 35% wrong": noise.corrupt(true, 0.35, seed=seed + 1),
    }
    fails, draws = checker(model, table), rng.integers(N_TRAINING, len(true), size=(n_batches, N_BATCH))
    return pd.Series({name: np.mean([fails(rows, some[rows]) for rows in draws]) for name, some in labels.items()})


def show(measure, sets, options, may_not_fail):
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    shares = {(name, seed): measure(name, seed, options.batches) for name in sets for seed in seeds}
    by_set = (100 * pd.DataFrame(shares).T.rename_axis(["set", "seed"])).groupby("set", sort=False)
    worst = by_set.min().assign(**{name: by_set[name].max() for name in may_not_fail})
    print(markdown(by_set.mean().map("{:.0f}".format) + worst.map(" ({:.0f})".format)), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", default=list(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--batches", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    print("Batches that fail, in percent, with the worst seed's in brackets.\n")
    show(shares_failed, options.sets, options, ["like", SHIFTED])
    show(with_a_vendor, list(FAMILIES), options, ["like", "the vendor mended"])


if __name__ == "__main__":
    main()
