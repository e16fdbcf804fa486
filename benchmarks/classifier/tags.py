"""Several tags a row: three text sets with real noise and a reviewer, generated tables, and the time that tags take.

python -m benchmarks tags [real] [generated] [speed] [--seeds 3] [--sets NAME ...]

cleanlab ranks the rows by tuned logistic regression, on character n-grams alone and with our embeddings beside them.
Its reviewer works in four rounds, with new probabilities for each. Finished runs are kept in --out, so it resumes.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from cleanlab.multilabel_classification.filter import find_label_issues
from cleanlab.multilabel_classification.rank import get_label_quality_scores
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer, normalize

import raoloss
from benchmarks.shared.audits import reviewed
from benchmarks.shared.tasks import load_task, resumed

SETS = ["relations_crowd", "chat_abuse", "emotions_german"]
NOISES = {"clean": (0, 0), "5% missed, 5% spurious": (0.05, 0.05), "30% missed, 1% spurious": (0.3, 0.01)}
ANSWERS, ROUNDS = 200, 4


def micro_f1(true, predicted):
    return f1_score(true, predicted, average="micro")


def lists(matrix):
    return [np.flatnonzero(row).tolist() for row in matrix]


def out_of_fold(model, X, tags, seed):
    return cross_val_predict(model, X, tags, cv=KFold(5, shuffle=True, random_state=seed), method="predict_proba")


def best_threshold(tags, chances):
    return max(np.arange(0.1, 0.6, 0.05), key=lambda threshold: micro_f1(tags, chances > threshold))


def real(dataset, seed):
    task = load_task(dataset)
    names = MultiLabelBinarizer().fit([*task.given, *task.true, *task.test_labels])
    given, true, test = map(names.transform, (task.given, task.true, task.test_labels))
    wrong = (given != true).any(axis=1)

    model = raoloss.RobustClassifier(random_state=seed).fit(task.train, task.given)
    audit, before = model.audit_, micro_f1(test, names.transform(model.predict(task.test)))
    review = reviewed(audit, task.train, task.true, seed, ANSWERS)
    model.fit(task.train, task.given, review=review)
    yield {
        "tool": "raoloss",
        "average precision": average_precision_score(wrong, audit.error_probability),
        "found": review.errors_found,
        "with no checks": reviewed(audit, task.train, task.true, seed, ANSWERS, random_share=0).errors_found,
        "F1 before": before,
        "F1 after": micro_f1(test, names.transform(model.predict(task.test))),
        "F1 after, at 0.5": micro_f1(
            test, names.transform(model.classes_[p > 0.5] for p in model.predict_proba(task.test))
        ),
    }

    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), sublinear_tf=True, min_df=2).fit(task.train["text"])
    plain = [grams.transform(part["text"]) for part in (task.train, task.test)]
    vectors = [normalize(audit.evidence.read_features(part).dense) for part in (task.train, task.test)]
    both = [sparse.hstack(pair, format="csr") for pair in zip(plain, vectors, strict=True)]
    for tool, inputs in {"cleanlab, n-grams": plain, "cleanlab, with embeddings": both}.items():
        with warnings.catch_warnings(action="ignore"):  # of tags that a fold lacks
            yield {"tool": tool} | with_cleanlab(*inputs, given, true, test, seed)


def with_cleanlab(X, test_X, given, true, test, seed):
    """Its F1 is with the threshold that is best out of fold, as ours is."""
    models = [OneVsRestClassifier(LogisticRegression(C=C, solver="liblinear", dual=True, tol=0.01)) for C in (1, 3, 10)]
    tried = [(one, out_of_fold(one, X, given, seed)) for one in models]
    model, chances = min(tried, key=lambda pair: -np.log(1e-6 + np.abs(1 - given - pair[1])).sum())
    wrong, asked, labels = (given != true).any(axis=1), np.zeros(len(given), bool), given.copy()
    result = {
        "average precision": average_precision_score(wrong, -get_label_quality_scores(lists(given), chances)),
        "F1 before": micro_f1(test, model.fit(X, given).predict_proba(test_X) > best_threshold(given, chances)),
    }
    for _ in range(ROUNDS):
        rows = np.argsort(get_label_quality_scores(lists(labels), chances) + 2 * asked)[: ANSWERS // ROUNDS]
        labels[rows], asked[rows] = true[rows], True
        chances = out_of_fold(model, X, labels, seed)
    final = model.fit(X, labels).predict_proba(test_X)
    after = micro_f1(test, final > best_threshold(labels, chances))
    return result | {"found": wrong[asked].sum(), "F1 after": after, "F1 after, at 0.5": micro_f1(test, final > 0.5)}


def table(family, n_rows, n_tags, rng):
    """20 columns, and tags from 5% to 40% common. Unless they are linear, each depends on two or three columns."""
    X, margins = rng.standard_normal((n_rows, 20)), []
    for tag in range(n_tags):
        a, b, c = X[:, rng.choice(20, 3, replace=False)].T
        curved = [a * b, a * a + b * b, np.minimum(a, np.maximum(b, c)), np.sin(2 * a) + b / 2][tag % 4]
        margin = X @ rng.standard_normal(20) if family == "linear" else curved
        margins.append(margin / margin.std() + 0.25 * rng.standard_normal(n_rows))
    return X, (np.transpose(margins).argsort(0).argsort(0) > n_rows * np.linspace(0.6, 0.95, n_tags)).astype(int)


def generated(family, noise, seed):
    rng = np.random.default_rng(seed)
    (X, test_X), (true, test) = (np.split(one, 2) for one in table(family, 4000, 8, rng))
    given = true ^ (rng.random(true.shape) < np.where(true, *NOISES[noise]))
    wrong = (given != true).any(axis=1)

    def scores(tool, suspicion, flagged, predicted):
        result = {"tool": tool, "flagged": flagged.mean(), "F1 before": micro_f1(test, predicted)}
        if wrong.any():
            result |= {
                "flags' F1": f1_score(wrong, flagged),
                "average precision": average_precision_score(wrong, suspicion),
            }
        return result

    model = raoloss.RobustClassifier(random_state=seed).fit(X, given)
    result = scores("raoloss", model.audit_.error_probability, model.audit_.flagged, model.predict(test_X))
    model.fit(X, given, review=reviewed(model.audit_, X, true, seed, ANSWERS))
    yield result | {"F1 after": micro_f1(test, model.predict(test_X))}

    learner = LogisticRegression() if family == "linear" else HistGradientBoostingClassifier(early_stopping=True)
    chances = out_of_fold(peer := OneVsRestClassifier(learner.set_params(random_state=seed)), X, given, seed)
    predicted = peer.fit(X, given).predict_proba(test_X) > best_threshold(given, chances)
    flagged = find_label_issues(lists(given), chances, n_jobs=1)
    yield scores("cleanlab", -get_label_quality_scores(lists(given), chances), flagged, predicted)


def speed(inputs, n_rows, seed):
    """CPU seconds of `fit`, without an encoder. A text has 40 words, and its tags follow those of a table's row."""
    rng, seconds = np.random.default_rng(seed), {}
    X, tags = table("curved", n_rows, 100, rng)
    if inputs == "text":
        words = np.array(["".join(rng.choice(list("abcdefghijklmnop"), 7)) for _ in range(5000)])
        X = [" ".join(words[[*np.flatnonzero(row), *rng.zipf(1.3, 40) % 5000][:40]]) for row in tags]
    raoloss.RobustClassifier(encoder=None).fit(X[:100], tags[:100, :3])  # the imports
    for n_tags in (1, 100):
        start = time.process_time()
        raoloss.RobustClassifier(encoder=None).fit(X, lists(tags[:, :n_tags]))
        seconds[f"{n_tags} tags"] = time.process_time() - start
    yield seconds | {"ratio": seconds["100 tags"] / seconds["1 tags"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["real", "generated", "speed"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    cases = {
        real: [{"dataset": name} for name in options.sets],
        generated: [{"family": family, "noise": noise} for family in ("linear", "curved") for noise in NOISES],
        speed: [{"inputs": inputs, "n_rows": n_rows} for inputs in ("table", "text") for n_rows in (3_000, 30_000)],
    }
    for solve in (one for one in cases if one.__name__ in options.parts):
        runs = [
            case | {"seed": seed} for seed in range(1 if solve is speed else options.seeds) for case in cases[solve]
        ]
        results = resumed(options.out / f"tags-{solve.__name__}.csv", runs, solve).drop(columns="seed")
        keys = [*cases[solve][0], *(["tool"] if "tool" in results else [])]
        print(results.groupby(keys, sort=False).mean().round(3).to_string(), end="\n\n")
        if solve is real:
            print(results.groupby("tool", sort=False).mean(numeric_only=True).round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    main()
