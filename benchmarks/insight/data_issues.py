"""Outliers, near duplicates and copied test rows, planted in six sets, against cleanlab's Datalab.

python -m benchmarks data-issues [--seeds 3] [--first-seed 0] [--sets NAME ...]
python -m benchmarks data-issues --million table|text|embedding

Datalab gets a table as standard scores and one-hot codes. Texts are run twice: as they are, with TF-IDF weights for
Datalab; and as the same embeddings for both. A seed takes a minute, and the first also embeds 12,000 rows.
"""

import argparse
import contextlib
import io
import resource
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score

import raoloss
from benchmarks.insight._planted_faults import changed, with_faults
from benchmarks.insight._sets import SETS, TEXTS
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task, resumed
from raoloss.features.pretrained import Encoder

EMBEDDED, TEST_ROWS, COPIES = "+e5", 500, 50


def datalab(X):
    from cleanlab import Datalab

    if isinstance(X, pd.DataFrame) and "text" in X:
        X = TfidfVectorizer(max_features=2000, dtype=np.float32).fit_transform(X["text"]).toarray()
    elif isinstance(X, pd.DataFrame):
        numbers = X.select_dtypes("number")
        X = pd.get_dummies(X.assign(**((numbers - numbers.mean()) / numbers.std()).fillna(0))).to_numpy(float)
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Datalab({"row": np.arange(len(X))})
        lab.find_issues(features=X, issue_types={"outlier": {}, "near_duplicate": {}})
    return lab.issues["is_outlier_issue"], lab.issues["is_near_duplicate_issue"]


def ours(X):
    """As in Datalab, the first row of a group counts too."""
    issues = raoloss.find_issues(X)
    repeated = issues["near_duplicate_of"]
    return issues["outlier"], repeated.notna() | issues.index.isin(repeated.dropna())


def solve(out, dataset, seed):
    name = dataset.removesuffix(EMBEDDED)
    X, is_outlier, is_duplicate = with_faults(name, seed, out)
    if name != dataset:
        X = Encoder("intfloat/e5-small-v2").embed_texts("query: " + X["text"])
    result = {}
    for method, find in {"raoloss": ours, "Datalab": datalab}.items():
        outliers, duplicates = find(X)
        result[f"outlier F1, {method}"] = f1_score(is_outlier, outliers)
        result[f"duplicate F1, {method}"] = f1_score(is_duplicate, duplicates)
    clean = X[: np.argmax(is_outlier)]
    result["clean rows called outliers"] = ours(clean)[0].mean()
    yield result | copied(clean, np.random.default_rng(seed))


def copied(X, rng):
    """The training rows of exact copies, and of those with one word or cell changed, among real test rows."""
    train, test = X[:-TEST_ROWS], X[-TEST_ROWS:]
    exact, near = rng.choice(len(train), (2, COPIES), replace=False)
    result = {"other test rows named": raoloss.find_issues(train, test)["in_test"].sum() / TEST_ROWS}
    if not isinstance(X, pd.DataFrame):
        return result | {"copies named": raoloss.find_issues(train, np.r_[test, train[exact]])["in_test"][exact].mean()}
    named = raoloss.find_issues(train, pd.concat([test, train.iloc[exact], changed(train, near, rng)]))["in_test"]
    return result | {"copies named": named[exact].mean(), "changed copies named": named[near].mean()}


def million(kind, n_rows=1_000_000):
    """With 10,000 rows that repeat another with a small change."""
    rng, copies = np.random.default_rng(0), np.arange(10_000)
    if kind == "text":
        words = np.array(" ".join(load_task(TEXTS[0]).train["text"]).split(), object)
        X = pd.Series([" ".join(rng.choice(words, 25)) for _ in range(n_rows)])
        X[n_rows - 1 - copies] = (X[copies] + " again").to_numpy()
    else:
        mixing = rng.standard_normal((12, 20 if kind == "table" else 384), np.float32)
        X = rng.standard_normal((n_rows, 12), np.float32) @ mixing
        X[-1 - copies] = X[copies] + 0.02 * rng.standard_normal(X[copies].shape)
        X = (
            pd.DataFrame(X).assign(kind=list("abcd") * (n_rows // 8) + list("dcba") * (n_rows // 8))
            if kind == "table"
            else X
        )
    started, used = time.perf_counter(), time.process_time()
    issues = raoloss.find_issues(X)
    seconds = f"{time.perf_counter() - started:.0f} s, {time.process_time() - used:.0f} s of CPU"
    repeated = issues["near_duplicate_of"].notna()
    found = f"{repeated[-len(copies) :].mean():.1%} of the copies, {repeated[: -len(copies)].mean():.2%} of other rows"
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{kind}: {seconds}, {gigabytes:.1f} GB with the data; {found}; {issues['outlier'].mean():.2%} outliers")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--sets", nargs="+", default=[*SETS, *(name + EMBEDDED for name in TEXTS)])
    parser.add_argument("--million", choices=["table", "text", "embedding"])
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    if options.million:
        million(options.million)
        return
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    runs = [{"dataset": name, "seed": seed} for seed in seeds for name in options.sets]
    means = (
        resumed(options.out / "data-issues.csv", runs, partial(solve, options.out))
        .groupby("dataset", sort=False)
        .mean()
    )
    means.loc["mean"] = means.mean()
    print(markdown(means.drop(columns="seed").round(3)))


if __name__ == "__main__":
    main()
