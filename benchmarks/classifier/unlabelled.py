"""300 rows keep their labels. Do 200 answers that the review asks for gain more than 300 for rows drawn at random?

python -m benchmarks unlabelled [SET ...] [--seeds 3]

At most 2,500 rows of each set are used, and answers are the gold labels. Finished runs are kept in --out.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import raoloss
from benchmarks.classifier.pretrained import text_task
from benchmarks.classifier.real_noise import BATCH
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import resumed

SETS = ["fomc_llm", "reviews_llm", "finance_llm", "trec_weak", "pendigits", "dry_bean"]
LABELLED, ASKED, DRAWN = 300, 200, 300


def solve(dataset, seed):
    task = text_task(dataset)
    kept, empty = np.split(np.random.default_rng(seed).permutation(len(task.given)), [LABELLED])
    y = pd.Series(task.given, dtype=object).where(np.isin(np.arange(len(task.given)), kept), None)
    model = raoloss.RobustClassifier(random_state=seed).fit(task.train, y)
    suggestions = model.audit_.to_frame().iloc[empty]
    result = {
        "suggestions right": 100 * np.mean(suggestions["suggested_label"] == task.true[empty]),
        "their confidence": 100 * suggestions["suggestion_confidence"].mean(),
        "before": 100 * model.score(task.test, task.test_labels),
    }
    asked, drawn = (raoloss.Review(model.audit_, task.train, seed) for _ in range(2))
    for _ in range(ASKED // BATCH):
        asked.answer(rows := asked.next(BATCH), task.true[rows])
    drawn.answer(empty[:DRAWN], task.true[empty[:DRAWN]])
    for name, review in {f"{ASKED} asked for": asked, f"{DRAWN} at random": drawn}.items():
        result[name] = 100 * model.fit(task.train, y, review=review).score(task.test, task.test_labels)
    yield result


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    runs = [{"dataset": name, "seed": seed} for seed in range(options.seeds) for name in options.sets]
    table = resumed(options.out / "unlabelled.csv", runs, solve).drop(columns="seed").groupby("dataset").mean()
    table.loc["mean"] = table.mean()
    print(markdown(table.round(1)))


if __name__ == "__main__":
    main()
