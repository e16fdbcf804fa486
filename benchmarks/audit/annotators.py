"""Several annotators: the consensus, the model and the annotators' scores, against peers.

python -m benchmarks annotators real [--seeds 3]       two crowds from Mechanical Turk
python -m benchmarks annotators scale [--fit]          a million answers, 5,000 annotators and 100 classes

CROWDLAB runs twice: on a random forest, and on the out-of-fold scores of RobustClassifier. Each time, its model is
trained on the majority and then twice on CROWDLAB's consensus. The majority vote's test accuracy
is that of RobustClassifier on its labels. Finished runs are kept in --out, so it resumes.
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import spearmanr
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import raoloss
from benchmarks.shared.peers import forest
from benchmarks.shared.tables import markdown, over_seeds
from benchmarks.shared.tasks import data_folder, load_task, resumed

REAL = ["music_genre", "labelme"]
ENOUGH_ANSWERS, ROUNDS = 20, 3


def fitted(X, y, seed):
    return raoloss.RobustClassifier(encoder=None, random_state=seed).fit(X, y)


def majority(X, answers, seed):
    """Ties are broken at random."""
    counts = pd.crosstab(answers["row"], answers["label"])
    labels = (counts + np.random.default_rng(seed).random(counts.shape) / 2).to_numpy().argmax(axis=1)
    return {"consensus": labels, "skill": agreement(answers, labels)}


def agreement(answers, labels):
    return (answers["label"] == labels[answers["row"]]).groupby(answers["annotator"]).mean()


def dawid_skene(X, answers, seed):
    from crowdkit.aggregation import DawidSkene

    chances = DawidSkene(n_iter=100).fit_predict_proba(answers.rename(columns={"row": "task", "annotator": "worker"}))
    chances = chances.sort_index().sort_index(axis=1).to_numpy()
    right = pd.Series(chances[answers["row"], answers["label"]]).groupby(answers["annotator"]).mean()
    return {"consensus": chances.argmax(axis=1), "skill": right}


def crowdlab(out_of_fold):
    def solve(X, answers, seed):
        from cleanlab.multiannotator import get_label_quality_multiannotator

        wide = answers.pivot(index="row", columns="annotator", values="label")
        labels = majority(X, answers, seed)["consensus"]
        for _ in range(ROUNDS):
            probabilities = np.zeros((len(labels), answers["label"].max() + 1))
            probabilities[:, np.unique(labels)] = out_of_fold(X, labels, seed)  # a consensus may have lost a class
            found = get_label_quality_multiannotator(wide, probabilities, verbose=False)
            labels = found["label_quality"]["consensus_label"].to_numpy(int)
        return {"consensus": labels, "skill": found["annotator_stats"]["annotator_quality"]}

    return solve


def by_forest(X, labels, seed):
    folds = StratifiedKFold(shuffle=True, random_state=seed)
    return cross_val_predict(forest(seed), X, labels, cv=folds, method="predict_proba")


def by_our_classifier(X, labels, seed):
    evidence = fitted(X, labels, seed).audit_.evidence
    beliefs = evidence.scores.by_class(evidence.prior).T.astype(float)
    return beliefs / beliefs.sum(axis=1, keepdims=True)


def ours(X, answers, seed):
    model = fitted(X, raoloss.Annotations(answers), seed)
    return from_audit(model.audit_) | {"model": model}


def ours_without_features(X, answers, seed):
    return from_audit(raoloss.audit_labels(raoloss.Annotations(answers)))


def from_audit(audit):
    table = audit.annotators
    return {"consensus": audit.suggested_label, "skill": table["accuracy"], "table": table}


METHODS = {
    "majority vote": majority,
    "Dawid–Skene": dawid_skene,
    "CROWDLAB, forest": crowdlab(by_forest),
    "CROWDLAB, our classifier": crowdlab(by_our_classifier),
    "raoloss, no features": ours_without_features,
    "raoloss": ours,
}


def scored(found, answers, true):
    wrong, accuracy = found["consensus"] != true, agreement(answers, true)
    accuracy = accuracy[answers["annotator"].value_counts() >= ENOUGH_ANSWERS]
    result = {"right": 100 * (1 - wrong.mean())}
    if accuracy.std() > 0:
        result["rank correlation"] = spearmanr(found["skill"][accuracy.index], accuracy).statistic
    if "table" in found:
        table = found["table"].loc[accuracy.index].round(2)  # an interval's end never quite reaches 100%
        result["covered"] = accuracy.round(2).between(table["accuracy_low"], table["accuracy_high"]).mean()
    return result


def real(method, dataset, seed):
    task, answers = load_task(dataset), pd.read_csv(data_folder() / dataset / "annotations.csv")
    classes = pd.Index(np.unique(answers["label"]))
    answers["label"] = classes.get_indexer(answers["label"])
    found = METHODS[method](task.train, answers, seed)
    result = scored(found, answers, classes.get_indexer(task.true))
    if method in ("raoloss", "majority vote"):
        model = found.get("model") or fitted(task.train, found["consensus"], seed)
        result["test accuracy"] = 100 * model.score(task.test, classes.get_indexer(task.test_labels))
    yield result


def scale(trains, n_answers=1_000_000, n_annotators=5_000, n_classes=100, per_row=5):
    rng, n_rows = np.random.default_rng(0), n_answers // per_row
    true, means = rng.integers(n_classes, size=n_rows), rng.normal(0, 0.6, (n_classes, 32)).astype(np.float32)
    X = means[true] + rng.standard_normal((n_rows, 32), np.float32)
    rows, annotators = np.repeat(np.arange(n_rows), per_row), rng.integers(n_annotators, size=n_answers)
    knows = rng.random(n_answers) < rng.beta(2, 2, n_annotators)[annotators]
    labels = np.where(knows, true[rows], rng.integers(n_classes, size=n_answers))
    answers = pd.DataFrame({"row": rows, "annotator": annotators, "label": labels})
    start, y = time.process_time(), raoloss.Annotations(answers)
    if trains:
        audit = raoloss.RobustClassifier().fit(X, y).audit_
    else:
        audit = raoloss.audit_labels(y, softmax(X @ means.T - np.square(means).sum(axis=1) / 2, axis=1))
    print(scored(from_audit(audit), answers, true), f"majority right {np.mean(audit.given_label == true):.1%}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{time.process_time() - start:.0f} s of CPU, peak {peak:.2f} GiB with the data")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["real", "scale"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--fit", action="store_true", help="scale: train too, and not only audit given probabilities")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    if options.part == "scale":
        return scale(options.fit)
    runs = [
        {"dataset": name, "method": method, "seed": seed}
        for seed in range(options.seeds)
        for name in REAL
        for method in options.methods
    ]
    with warnings.catch_warnings(action="ignore"):
        results = resumed(options.out / "annotators-real.csv", runs, real)
    higher = ["right", "test accuracy", "rank correlation", "covered"]
    measures = [name for name in higher if name in results]
    return print(
        markdown(over_seeds(results.groupby(["dataset", "method", "seed"], sort=False)[measures].mean(), higher))
    )


if __name__ == "__main__":
    main()
