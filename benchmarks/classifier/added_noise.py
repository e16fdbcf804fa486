"""RobustClassifier and its peers on tables with added noise, each on one thread.

    python -m benchmarks added-noise [--tasks standard|more] [--peers main|all] [--seeds 3]

It writes accuracy.png to --out. Finished runs are kept there, so it resumes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, f1_score

import raoloss
from benchmarks.shared.peers import PEERS, Answer
from benchmarks.shared.tables import markdown, over_seeds
from benchmarks.shared.tasks import CONDITIONS, MORE_TABLES, TABLES, load_task, resumed
from raoloss.report.style import PALETTE, save_figure, styled_figure

OURS = "raoloss"
INJECTED = [(name, condition) for name in TABLES for condition in CONDITIONS]
TASKS = {"standard": INJECTED, "more": [(name, condition) for name in MORE_TABLES for condition in CONDITIONS]}
MAIN_PEER = "cleanlab + forest"


def ours(task, seed):
    model = raoloss.RobustClassifier(random_state=seed).fit(task.train, task.given)
    return answer_of(model, task)


def answer_of(model, task):
    probabilities, audit = model.predict_proba(task.test), model.audit_
    predicted = model.classes_[probabilities.argmax(axis=1)]
    return Answer(predicted, audit.error_probability, audit.flagged, audit.error_probability.mean(), probabilities)


def calibration_error(confidence, correct, bins=10):
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return np.abs(np.bincount(which, confidence - correct)).sum() / len(confidence)


def score(task, answer):
    wrong, correct = task.given != task.true, answer.predicted == task.test_labels
    scores = {"accuracy": 100 * correct.mean()}
    if answer.probabilities is not None:
        scores["calibration error"] = calibration_error(answer.probabilities.max(axis=1), correct)
    if answer.flagged is not None:
        scores |= {"flagged": answer.flagged.mean(), "rate error": abs(answer.noise_rate - wrong.mean())}
        if wrong.any():
            scores["average precision"] = average_precision_score(wrong, answer.suspicion)
            scores["F1"] = f1_score(wrong, answer.flagged)
    return scores


def solve(dataset, condition, method, seed):
    task, start = load_task(dataset, condition, seed), time.process_time()
    answer = (PEERS | {OURS: ours})[method](task, seed)
    yield {"seconds": time.process_time() - start} | score(task, answer)


def tables(results):
    higher = ["accuracy", "F1", "average precision"]
    measures = [*higher, "flagged", "rate error", "calibration error", "seconds"]
    cells = over_seeds(results.groupby(["condition", "method", "seed"])[measures].mean(), higher)
    accuracy = results.pivot_table("accuracy", ["dataset", "condition", "seed"], "method")
    gap = accuracy[OURS] - accuracy[MAIN_PEER]
    return f"{markdown(cells)}\nWorst gap in accuracy to {MAIN_PEER}: {gap.min():+.1f} points, on {gap.idxmin()}."


def plot(results, path):
    accuracy = results.pivot_table("accuracy", ["condition", "dataset"], "method")
    mine, peer, conditions = accuracy[OURS], accuracy[MAIN_PEER], list(CONDITIONS)
    with styled_figure(11, 2.9) as figure:
        for axes, condition in zip(figure.subplots(1, len(conditions)), conditions, strict=True):
            pair = pd.DataFrame({"peer": peer[condition], OURS: mine[condition]}).sort_values(OURS)
            axes.hlines(pair.index, pair["peer"], pair[OURS], color="0.75", zorder=1)
            axes.scatter(pair["peer"], pair.index, color="0.45", marker="s", s=22, label=MAIN_PEER)
            axes.scatter(pair[OURS], pair.index, color=PALETTE[0], s=36, label=OURS)
            axes.set(title=condition, xlabel="test accuracy (%)")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tasks", choices=TASKS, default="standard")
    parser.add_argument("--peers", choices=["all", "main"], default="main")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    runs = [
        {"dataset": dataset, "condition": condition, "method": method, "seed": seed}
        for seed in range(options.seeds)
        for dataset, condition in TASKS[options.tasks]
        for method in [OURS, *(PEERS if options.peers == "all" else [MAIN_PEER])]
    ]
    results = resumed(options.out / "added-noise.csv", runs, solve)
    plot(results, options.out / "accuracy.png")
    print(tables(results))


if __name__ == "__main__":
    main()
