"""Time every feature of the classifier, through Python and through the command, on small and large generated inputs.

    python -m benchmarks speed [WORD ...]

With words, only the cases whose names hold one of them run. Each side of a case runs in a process of its own, with all
the threads that OMP_NUM_THREADS allows. Imports are timed for the commands only, and memory is the process's peak.
"""

import argparse
import multiprocessing
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import catboost  # noqa: F401  (these are imported here, off the clock)
import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from PIL import Image
from scipy.special import softmax
from sklearn.datasets import make_blobs, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import raoloss
import raoloss.classifier.fitting
from raoloss.report.page import render_report

LOGISTIC = LogisticRegression(max_iter=300)
BOOSTING = HistGradientBoostingClassifier(random_state=0)
WORDS = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2), LOGISTIC)
PEER_FIT = """
import pandas, pickle, sys
from cleanlab.classification import CleanLearning
from sklearn.ensemble import HistGradientBoostingClassifier
X = pandas.read_csv(sys.argv[1]); y = X.pop("label")
model = CleanLearning(HistGradientBoostingClassifier(), find_label_issues_kwargs={"n_jobs": 1}).fit(X, y)
X.join(model.get_label_issues()).to_csv("issues.csv")
"""
PEER_PREDICT = """
import pandas, pickle, sys
X = pandas.read_csv(sys.argv[1]).drop(columns="label").to_numpy()
pandas.Series(pickle.load(open("peer.pickle", "rb")).predict(X)).to_csv(sys.stdout)
"""


def table(rows, columns=20, classes=4):
    X, true = make_classification(rows, columns, n_informative=8, n_classes=classes, flip_y=0, random_state=5)
    return X.round(4), raoloss.noise.corrupt(true, 0.2, seed=5)


def blobs(rows, columns, classes, spread):
    X, true = make_blobs(rows, columns, centers=classes, cluster_std=spread, random_state=5)
    return X / X.std(), np.unique(raoloss.noise.corrupt(true, 0.2, seed=5), return_inverse=True)[1]


def texts(rows):
    """Thirty words each by Zipf's law. A tenth of them depend on the class."""
    rng = np.random.default_rng(5)
    vocabulary = np.array(["".join(rng.choice(list("etaoinshrdlucmfwyp"), rng.integers(2, 10))) for _ in range(20_000)])
    true, ranks = rng.integers(4, size=rows), rng.zipf(1.2, (rows, 30)) % 19_000
    ranks += (rng.random(ranks.shape) < 0.1) * 200 * (true[:, None] + 1)
    return np.array([" ".join(row) for row in vocabulary[ranks]], object), raoloss.noise.corrupt(true, 0.2, seed=5)


def scored(rows, classes):
    """Features, labels and a calibrated model's probabilities."""
    rng = np.random.default_rng(5)
    true, centres = rng.integers(classes, size=rows), rng.standard_normal((classes, 20), np.float32)
    X = centres[true] + rng.standard_normal((rows, 20), np.float32)
    return X, raoloss.noise.corrupt(true, 0.2, seed=6), softmax(X @ centres.T - np.square(centres).sum(1) / 2, axis=1)


# A case prepares its inputs off the clock, and returns what to time for one side: ours, or else the peer's.
def fitting(data, peer, ours):
    X, y = data()
    if ours:
        return lambda: raoloss.RobustClassifier(encoder=None).fit(X, y)

    def clean_learning():  # with folds of our own, since cleanlab's refuse a class of fewer than five rows
        chances = cross_val_predict(peer, X, y, cv=KFold(5, shuffle=True, random_state=0), method="predict_proba")
        keep = ~find_label_issues(y, chances, n_jobs=1)
        peer.fit(X[keep], y[keep])

    return clean_learning


def predicting(data, peer, rows, ours):
    X, y = data()
    model, asked = (raoloss.RobustClassifier(encoder=None) if ours else peer).fit(X, y), X[np.arange(rows) % len(X)]
    model.predict(asked[:1])
    return lambda: model.predict(asked)


def auditing(rows, classes, ours):
    _, y, chances = scored(rows, classes)
    return partial(raoloss.audit_labels if ours else partial(find_label_issues, n_jobs=1), y, chances)


def reviewing(rows, classes, answers, ours):
    X, y, chances = scored(rows, classes)
    review = raoloss.Review(raoloss.audit_labels(y, chances), X)
    review.answer(asked := review.next(answers), chances[asked].argmax(axis=1))
    asked = review.next(10)
    return lambda: (review.answer(asked, y[asked]), review.next(10))


def reporting(rows, classes, ours):
    X, y, chances = scored(rows, classes)
    return partial(render_report, raoloss.audit_labels(y, chances), X, source="data", label="label")


def write_table(name, rows):
    X, y = table(rows)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv(name, index=False)
    return name


def process(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


command = partial(process, "-m", "raoloss")


def fit_command(rows, ours):
    name = write_table("data.csv", rows)
    return command("fit", name, "--label", "label") if ours else process("-c", PEER_FIT, name)


def model_command(name, rows, ours):
    X, y = table(6_000)
    if not ours:
        Path("peer.pickle").write_bytes(pickle.dumps(BOOSTING.fit(X, y)))
        return process("-c", PEER_PREDICT, write_table("data.csv", rows))
    raoloss.RobustClassifier(encoder=None).fit(pd.DataFrame(X).add_prefix("x"), y).save("model.raoloss")
    return command(name, "model.raoloss", write_table("data.csv", rows), *["--label", "label"] * (name == "evaluate"))


def audit_command(rows, ours):
    X, y, chances = scored(rows, 4)
    pd.DataFrame(X).add_prefix("x").assign(label=y).to_csv("data.csv", index=False)
    pd.DataFrame(chances).add_prefix("probability_").to_csv("chances.csv", index=False)
    return command("audit", "data.csv", "chances.csv", "--label", "label")


def images_command(count, ours):
    rng = np.random.default_rng(5)
    for number in range(count):
        (folder := Path("images", "abc"[number % 3])).mkdir(parents=True, exist_ok=True)
        pixels = rng.integers(128, size=(32, 32, 3)) + 100 * np.eye(3, dtype=int)[number % 3]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{number}.png")
    os.environ["RAOLOSS_CACHE"] = "cache"  # so that no embedding is found from an earlier run
    return command("fit", "images")


# Each case's name, its peer's name, and its function.
CASES = [
    ("fit: 500 × 20", "cleanlab, boosting", partial(fitting, partial(table, 500), BOOSTING)),
    ("fit: 100,000 × 20", "cleanlab, boosting", partial(fitting, partial(table, 100_000), BOOSTING)),
    (
        "fit: 3,000 rows, 1,000 classes",
        "cleanlab, logistic",
        partial(fitting, partial(blobs, 3_000, 50, 1_000, 3), LOGISTIC),
    ),
    ("fit: 2,000 × 2,000", "cleanlab, logistic", partial(fitting, partial(blobs, 2_000, 2_000, 4, 60), LOGISTIC)),
    ("fit: 10,000 texts", "cleanlab, TF-IDF, logistic", partial(fitting, partial(texts, 10_000), WORDS)),
    ("predict: 1 row", "boosting", partial(predicting, partial(table, 6_000), BOOSTING, 1)),
    ("predict: 100,000 rows", "boosting", partial(predicting, partial(table, 6_000), BOOSTING, 100_000)),
    ("predict: 100,000 rows, trained on 500", "boosting", partial(predicting, partial(table, 500), BOOSTING, 100_000)),
    ("predict: 50,000 texts", "TF-IDF, logistic", partial(predicting, partial(texts, 3_000), WORDS, 50_000)),
    ("audit_labels: 1,000 × 5", "cleanlab", partial(auditing, 1_000, 5)),
    ("audit_labels: 1,000,000 × 10", "cleanlab", partial(auditing, 1_000_000, 10)),
    ("audit_labels: 50,000 × 1,000", "cleanlab", partial(auditing, 50_000, 1_000)),
    ("Review, one update: 100,000 × 10", None, partial(reviewing, 100_000, 10, 1_000)),
    ("Review, one update: 1,000,000 × 10", None, partial(reviewing, 1_000_000, 10, 1_000)),
    ("report: 1,000 rows", None, partial(reporting, 1_000, 5)),
    ("report: 100,000 rows, 100 classes", None, partial(reporting, 100_000, 100)),
    ("raoloss --help", None, lambda ours: command("--help")),
    ("raoloss fit: 500 rows", "script, cleanlab, boosting", partial(fit_command, 500)),
    ("raoloss fit: 20,000 rows", "script, cleanlab, boosting", partial(fit_command, 20_000)),
    ("raoloss fit: 300 images", None, partial(images_command, 300)),
    ("raoloss predict: 3 rows", "script, boosting", partial(model_command, "predict", 3)),
    ("raoloss predict: 200,000 rows", "script, boosting", partial(model_command, "predict", 200_000)),
    ("raoloss evaluate: 20,000 rows", None, partial(model_command, "evaluate", 20_000)),
    ("raoloss audit: 100,000 rows", None, partial(audit_command, 100_000)),
]


def measure(place, ours):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        os.chdir(folder)
        work, start = CASES[place][2](ours), time.perf_counter()
        work()
        seconds = time.perf_counter() - start
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    words = parser.parse_args().words
    print("| case | seconds | MB | peer | its seconds | ratio |\n|---|---:|---:|---|---:|---:|")
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        for place, (name, peer, _) in enumerate(CASES):
            if any(word in name for word in words):
                seconds, memory = pool.apply(measure, (place, True))
                theirs = pool.apply(measure, (place, False))[0] if peer else None
                versus = f"{peer} | {theirs:.3g} | {seconds / theirs:.2f}" if peer else " | | "
                shown = "" if name.startswith("raoloss") else f"{memory:,.0f}"
                print(f"| {name} | {seconds:.3g} | {shown} | {versus} |", flush=True)


if __name__ == "__main__":
    main()
