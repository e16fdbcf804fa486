"""RobustClassifier and its peers on the same noisy labels, each on one thread.

    python benchmarks/noisy_labels.py                                   # the 23 tasks, every peer
    python benchmarks/noisy_labels.py --tasks injected --peers main --seed 1
    python benchmarks/noisy_labels.py --tasks more --peers main

It writes results.csv, tables.md and accuracy.png to --out. Finished runs are kept there, so it resumes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from peers import TABLE_PEERS, TEXT_PEERS, Answer, is_text
from sklearn.metrics import average_precision_score, f1_score
from tasks import CONDITIONS, MORE_TABLES, REAL_NOISE, TABLES, load_task
from threadpoolctl import threadpool_limits

import raoloss
from raoloss.report.style import PALETTE, save_figure, styled_figure

OURS = "raoloss"
INJECTED = [(name, condition) for name in TABLES for condition in CONDITIONS]
TASKS = {
    "standard": INJECTED + [(name, "real") for name in REAL_NOISE],
    "injected": INJECTED,
    "more": [(name, condition) for name in MORE_TABLES for condition in CONDITIONS],
}
ORDER = [*CONDITIONS, "real"]


def ours(task, seed):
    model = raoloss.RobustClassifier(random_state=seed).fit(task.train, task.given)
    return answer_of(model, task)


def answer_of(model, task):
    probabilities, audit = model.predict_proba(task.test), model.audit_
    predicted = model.classes_[probabilities.argmax(axis=1)]
    return Answer(predicted, audit.error_probability, audit.flagged, audit.noise_rate, probabilities)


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


def run(tasks, methods_for, seed, path):
    """Every method on every task, but for those that the file at `path` already has."""
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    done = {(row["dataset"], row["condition"], row["method"]) for row in rows}
    for dataset, condition in tasks:
        task = load_task(dataset, condition, seed)
        for method, solve in methods_for(task).items():
            if (dataset, condition, method) in done:
                continue
            start = time.process_time()
            with threadpool_limits(1):
                answer = solve(task, seed)
            names = {"dataset": dataset, "condition": condition, "text": is_text(task), "method": method}
            rows.append(names | {"seconds": time.process_time() - start} | score(task, answer))
            pd.DataFrame(rows).to_csv(path, index=False)
    return pd.DataFrame(rows).set_index(["condition", "dataset"])


def main_peer(results):
    """The strongest single choice: cleanlab over a forest; on text, tuned logistic regression and cleanlab's audit."""
    of = dict(list(results.groupby("method")))
    if "tuned logistic" not in of or not results["text"].any():
        return of["cleanlab + forest"]
    text = of["cleanlab + logistic"].query("text").assign(accuracy=of["tuned logistic"].query("text")["accuracy"])
    return pd.concat([of["cleanlab + forest"], text])


def markdown(table):
    cells = table.reset_index().astype(str).replace("nan", "").fillna("")
    lines = [list(cells.columns), ["---"] * cells.shape[1], *cells.to_numpy().tolist()]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines) + "\n"


def tables(results):
    mine, peer = results.query("method == @OURS"), main_peer(results)
    best = results.query("method != @OURS").groupby(level=[0, 1])[["accuracy", "average precision", "F1"]].max()
    columns = {OURS: mine, "peer": peer, "best peer in hindsight": best}
    means = pd.concat(
        {name: rows.select_dtypes(float).groupby("condition").mean().unstack() for name, rows in columns.items()},
        axis=1,
    )
    by_task = pd.DataFrame({name: rows["accuracy"] for name, rows in columns.items()}).unstack("condition")
    seconds = results.query("not text").groupby("method")["seconds"].sum().round()
    gap = (mine["accuracy"] - peer["accuracy"]).dropna()
    return "\n".join(
        [
            markdown(means.dropna(how="all").drop("seconds").round(3).rename_axis(["measure", "condition"])),
            markdown(by_task.stack("condition", future_stack=True).dropna(how="all").round(1)),
            markdown(seconds.rename("CPU seconds on the tables")),
            f"Worst gap to the peer: {gap.min():+.1f} points, on {' '.join(gap.idxmin())}.",
            f"Mean calibration error on the tables: {mine.query('not text')['calibration error'].mean():.3f}.\n",
        ]
    )


def plot(results, path):
    mine, peer = results.query("method == @OURS")["accuracy"], main_peer(results)["accuracy"]
    conditions = [condition for condition in ORDER if condition in mine.index]
    with styled_figure(11, 2.9) as figure:
        for axes, condition in zip(figure.subplots(1, len(conditions)), conditions, strict=True):
            pair = pd.DataFrame({"peer": peer[condition], OURS: mine[condition]}).sort_values(OURS)
            axes.hlines(pair.index, pair["peer"], pair[OURS], color="0.75", zorder=1)
            axes.scatter(pair["peer"], pair.index, color="0.45", marker="s", s=22, label="peer")
            axes.scatter(pair[OURS], pair.index, color=PALETTE[0], s=36, label=OURS)
            axes.set(title=condition, xlabel="test accuracy (%)")
        figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
        save_figure(figure, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--tasks", choices=TASKS, default="standard")
    parser.add_argument("--peers", choices=["all", "main"], default="all")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    folder = options.out / f"{options.tasks}-{options.seed}"
    table_peers = TABLE_PEERS if options.peers == "all" else {"cleanlab + forest": TABLE_PEERS["cleanlab + forest"]}

    def methods_for(task):
        return {OURS: ours} | (TEXT_PEERS if is_text(task) else table_peers)

    results = run(TASKS[options.tasks], methods_for, options.seed, folder / "results.csv")
    (folder / "tables.md").write_text(tables(results), encoding="utf-8")
    plot(results, folder / "accuracy.png")
    print(tables(results))


if __name__ == "__main__":
    main()
