"""Twelve sets with real noise, and a reviewer who answers with the gold label in the order that the tool asks.

python -m benchmarks real-noise [--seeds 3] [--reviews 10] [--methods raoloss cleanlab]

Each seed fits anew. The first is also reviewed with further seeds, without retraining, for the interval's coverage,
and by a reviewer who slips. Finished runs are kept in --out, so it resumes. It also draws errors-found.png there.
"""

import argparse
import json
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import average_precision_score, f1_score

import raoloss
from benchmarks.shared.peers import forest, is_text, peer_inputs, tuned_logistic, with_cleanlab
from benchmarks.shared.tables import markdown, over_seeds
from benchmarks.shared.tasks import REAL_NOISE, load_task, resumed
from raoloss.report.style import PALETTE, save_figure, styled_figure

BATCH, FORECAST, SLIP_RATE = 10, 50, 0.05


def budget(task):
    return min(200, 10 * (len(task.true) // 50))


def reviewer(task, seed, slips):
    return raoloss.noise.corrupt(task.true, SLIP_RATE * slips, seed=seed)


def score(task, said, asked, suspicion, flagged, rate, interval=None):
    """`rate` and `interval` are of the unanswered rows, and are scored as shares of the original labels."""
    wrong, rest = task.given != task.true, ~np.isin(np.arange(len(task.true)), asked)
    changed = np.sum(said[asked] != task.given[asked])
    finds = (wrong & (said == task.true))[asked]
    result = {
        "answers": len(asked),
        "found": finds.sum(),
        "curve": json.dumps(finds.cumsum()[BATCH - 1 :: BATCH].tolist()),
        "F1": f1_score(wrong[rest], flagged[rest], zero_division=0),
        "average precision": average_precision_score(wrong[rest], suspicion[rest]) if wrong[rest].any() else np.nan,
        "rate error": abs(changed + rate * rest.sum() - wrong.sum()) / len(wrong),
    }
    if interval:
        low, high = (changed + np.array(interval) * rest.sum()) / len(wrong)
        result |= {"covered": float(low - 1e-9 <= wrong.mean() <= high + 1e-9), "width": high - low}
    return result


def score_audit(task, said, asked, audit):
    return score(task, said, asked, audit.error_probability, audit.flagged, audit.noise_rate, audit.noise_rate_interval)


def review_ours(task, audit, seed, slips=False):
    said, review = reviewer(task, seed, slips), raoloss.Review(audit, task.train, seed)
    asked, forecasts = np.zeros(0, int), {}
    while len(asked) < budget(task):
        if 100 <= len(asked) <= budget(task) - FORECAST:
            forecasts[len(asked)] = review.forecast(FORECAST)
        rows = review.next(BATCH)
        review.answer(rows, said[rows])
        asked = np.r_[asked, rows]
    changed = (said != task.given)[asked]
    misses = [abs(value - changed[start : start + FORECAST].sum()) for start, value in forecasts.items()]
    return review, score_audit(task, said, asked, review.audit) | {"forecast error": np.mean(misses or np.nan)}


def ours(task, seed, reviews):
    model = raoloss.RobustClassifier(encoder=None, random_state=seed).fit(task.train, task.given)
    audit, before = model.audit_, 100 * model.score(task.test, task.test_labels)
    yield {"stage": "no answers", "accuracy": before} | score_audit(task, task.true, np.zeros(0, int), audit)
    review, result = review_ours(task, audit, seed)
    after = 100 * model.fit(task.train, task.given, review=review).score(task.test, task.test_labels)
    yield {"stage": "reviewed", "accuracy": after, "points gained": after - before} | result
    yield {"stage": "reviewer slips"} | review_ours(task, audit, seed, slips=True)[1]
    for other in range(reviews if seed == 0 else 0):
        yield {"stage": "reviewed, more seeds", "review": other} | review_ours(task, audit, 100 + other)[1]


def cleanlab(task, seed, reviews):
    """Over tuned logistic regression on text and a forest on tables, retrained and ranked anew four times."""
    build = forest
    if is_text(task):
        with warnings.catch_warnings(action="ignore"):
            best = tuned_logistic(seed).fit(peer_inputs(task)[0], task.given).best_estimator_
        build = lambda seed: best  # noqa: E731
    solve = partial(with_cleanlab(build), seed=seed)
    first = solve(task)

    def scored(stage, said, asked, answer):
        rest = np.delete(answer.flagged, asked)
        accuracy = {"accuracy": 100 * np.mean(answer.predicted == task.test_labels)}
        return {"stage": stage} | score(task, said, asked, answer.suspicion, answer.flagged, rest.mean()) | accuracy

    yield scored("no answers", task.true, np.zeros(0, int), first)
    for stage, slips in {"reviewed": False, "reviewer slips": True}.items():
        said, labels, asked, answer = reviewer(task, seed, slips), task.given.copy(), np.zeros(0, int), first
        for part in np.array_split(np.arange(budget(task)), 4):
            order = np.argsort(-answer.suspicion, kind="stable")
            asked = np.r_[asked, order[~np.isin(order, asked)][: len(part)]]
            labels[asked] = said[asked]
            answer = solve(replace(task, given=labels))
        yield scored(stage, said, asked, answer)


METHODS = {"raoloss": ours, "cleanlab": cleanlab}


def summary(results):
    """The mean over the sets, and that of the worst seed."""
    higher = ["found", "accuracy", "average precision", "F1", "covered"]
    measures = [name for name in [*higher, "width", "rate error", "forecast error"] if name in results]
    run = results["review"].fillna(results["seed"]) if "review" in results else results["seed"]
    return over_seeds(results.groupby(["stage", "method", run.rename("run")], sort=False)[measures].mean(), higher)


def plot(results, path):
    reviewed = results.query("stage == 'reviewed' and answers == 200")
    with styled_figure(6, 3.4) as figure:
        axes = figure.subplots()
        for (method, runs), colour in zip(reviewed.groupby("method"), ("0.45", PALETTE[0]), strict=False):
            found = np.mean([json.loads(curve) for curve in runs["curve"]], axis=0)
            axes.plot(BATCH * np.arange(len(found) + 1), np.r_[0, found], color=colour, label=method)
        axes.set(xlabel="Answers given", ylabel="Errors found", xlim=(0, 200), ylim=(0, None))
        axes.legend()
        save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--reviews", type=int, default=10)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    runs = [
        {"method": method, "dataset": name, "seed": seed}
        for seed in range(options.seeds)
        for method in options.methods
        for name in REAL_NOISE
    ]
    results = resumed(
        options.out / "real-noise.csv",
        runs,
        lambda method, dataset, seed: METHODS[method](load_task(dataset), seed, options.reviews),
    )
    print(markdown(summary(results)))
    by_set = results.query("stage == 'reviewed'").pivot_table(["found", "accuracy", "F1"], "dataset", "method")
    print(markdown(by_set.set_axis([", ".join(name) for name in by_set.columns], axis=1).round(2)))
    if "points gained" in results:
        worst = results.loc[results["points gained"].idxmin()]
        print(f"The least gain from a review: {worst['points gained']:+.1f} points, on {worst['dataset']}.")
    plot(results, options.out / "errors-found.png")


if __name__ == "__main__":
    main()
