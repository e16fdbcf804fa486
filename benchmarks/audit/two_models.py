"""Whether `evaluate --against` puts two models in the right order, when the test labels favour the worse.

The better one is 3 points ahead. With real noise, the worse has learnt the wrong labels, and the better fewer of them.
About two minutes.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss import Review, audit_labels
from raoloss.workflow.evaluation.comparison import compare_models, differing

GAP, N_TEST, N_ANSWERS = 0.03, 2000, 150


def generated(share_differing, rng, n_rows=100_000):
    """True and given labels, and both models' predictions. A third of the labels are copied from the worse model."""
    true = rng.integers(4, size=n_rows)
    wrong = (true + rng.integers(1, 4, n_rows)) % 4
    shares = [(share_differing + GAP) / 2, (share_differing - GAP) / 2, 0.1, 0.9 - share_differing]
    case = rng.choice(4, n_rows, p=shares)
    better, worse = np.where(np.isin(case, [1, 2]), wrong, true), np.where(np.isin(case, [0, 2]), wrong, true)
    given = np.where(rng.random(n_rows) < 0.1, rng.integers(4, size=n_rows), true)
    return true, np.where(rng.random(n_rows) < 1 / 3, worse, given), better, worse


def real(dataset, rng):
    """The same, for the half of a set that the models did not train on."""
    task = load_task(dataset)
    classes, true = np.unique(task.true, return_inverse=True)
    given, is_test = np.searchsorted(classes, task.given), rng.random(len(true)) < 0.5
    if "text" in task.train:
        X, model = TfidfVectorizer().fit_transform(task.train["text"]), LogisticRegression(C=5, max_iter=300)
    else:
        X, model = task.train.to_numpy(), HistGradientBoostingClassifier(max_iter=40, random_state=0)
    worse, better = (model.fit(X[~is_test], labels[~is_test]).predict(X[is_test]) for labels in (given, true))
    true, given, order = true[is_test], given[is_test], rng.permutation(is_test.sum())
    gains = np.cumsum((better == true)[order].astype(int) - (worse == true)[order]) / len(true)
    beyond = order[np.argmax(gains >= GAP) + 1 :] if gains.max() >= GAP else []
    better[beyond] = worse[beyond]
    return true, given, better, worse


def reviewed(true, given, better, worse, slips, rng):
    predicted, draws = pd.DataFrame({"better": better, "worse": worse}).astype(str), rng.random(len(true))
    n_classes = true.max() + 1
    probabilities = 0.45 * (np.eye(n_classes)[better] + np.eye(n_classes)[worse]) + 0.1 / n_classes
    review = Review(audit_labels(given.astype(str), probabilities, np.arange(n_classes).astype(str)), None, draws)
    review.ask_first(differing(predicted))
    rows = review.next(N_ANSWERS)
    review.answer(rows, np.where(rng.random(len(rows)) < slips, given[rows], true[rows]).astype(str))
    return compare_models(review.audit, predicted, draws)


def measure(pool, slips, n_runs, rng):
    truth, runs = np.mean(pool[2] == pool[0]) - np.mean(pool[3] == pool[0]), []
    for _ in range(n_runs):
        rows = rng.integers(len(pool[0]), size=N_TEST)
        found = reviewed(*(one[rows] for one in pool), slips, rng)
        low, high = found["true_difference_interval"]
        runs.append(
            {
                "true gap": truth,
                "gap by the labels": found["difference_as_given"],
                "rows that differ": found["differing_rows"] / N_TEST,
                "right order": found["true_difference"] > 0,
                "right verdict": found["better"] == "better",
                "wrong verdict": found["better"] == "worse",
                "interval holds": low <= truth <= high,
                "its width": high - low,
            }
        )
    return 100 * pd.DataFrame(runs).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    n_runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    pools = {f"generated, {share:.0%}": generated(share, rng) for share in (0.1, 0.2, 0.3)}
    pools |= {name: real(name, rng) for name in ("trec_weak", "agnews_noisy", "jira_bugs", "umpire_calls")}
    results = {name: measure(pool, 0, n_runs, rng) for name, pool in pools.items()}
    results["generated, 20%; 5% of answers just confirm"] = measure(pools["generated, 20%"], 0.05, n_runs, rng)
    print(f"In percent, after {N_ANSWERS} answers on {N_TEST:,} test rows.\n")
    print(markdown(pd.DataFrame(results).T.round(1).rename_axis("labels")))


if __name__ == "__main__":
    main()
