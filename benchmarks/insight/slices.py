"""Slices: planted ones in six sets, none on random noise, and those of three sets with real noise.

python -m benchmarks slices [--seeds 4] [--first-seed 0]
python -m benchmarks slices --generated --seeds 30

A slice counts as found if it is the first rule, and shares half of the rows that either has. "Raised" is the share of
all slices whose true rate is 1.5 times the overall one. A seed takes two minutes. Finished runs are kept in --out.
--generated has 5% to 30% of random noise in four generated families, with a cheap model. A seed takes two seconds.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import MultinomialNB

import raoloss
from benchmarks.insight._generated import FAMILIES
from benchmarks.insight._planted_slices import plant
from benchmarks.insight._sets import IMAGES, TABLES, as_frame, sample
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task, resumed

TEXTS = ["agnews_noisy", "finance_llm"]
REAL = ["trec_weak", "umpire_calls", "finance_llm"]


def fitted(X, given, seed):
    with warnings.catch_warnings(action="ignore"):
        return raoloss.RobustClassifier(encoder=None, random_state=seed).fit(X, given).audit_


def cheaply_fitted(X, given, seed):
    """By a small forest, or by naive Bayes for texts."""
    if "text" in X:
        inputs, model = CountVectorizer().fit_transform(X["text"]), MultinomialNB(alpha=5)
        return raoloss.audit_labels(given, cross_val_predict(model, inputs, given, method="predict_proba"))
    forest = ExtraTreesClassifier(50, min_samples_leaf=3, bootstrap=True, oob_score=True, random_state=seed)
    return raoloss.audit_labels(given, forest.fit(pd.get_dummies(X.drop(columns="sent")), given).oob_decision_function_)


def stages(X, given, true, seed, n_answers, fit=fitted):
    """The slices before any answer and after `n_answers`, each with its true rate and whether its interval holds."""
    audit = fit(X, given, seed)
    review = raoloss.Review(audit, X, seed)
    for _ in range(n_answers // 10):
        review.answer(rows := review.next(10), true[rows])
    for answers, one in {0: audit, n_answers: review.audit}.items():
        slices = raoloss.error_slices(one, X, positions=True)
        slices["true rate"] = [np.mean((given != true)[rows]) for rows in slices["positions"]]
        yield answers, slices.assign(holds=slices["true rate"].between(slices["low"] - 1e-9, slices["high"] + 1e-9))


def planted(out, dataset, by, seed):
    X, true = sample(dataset, seed, out)
    X, given, inside = plant(as_frame(X), true, by, seed)
    for answers, slices in stages(X, given, true, seed, 150):
        result = {"answers": answers, "any": len(slices) > 0, "found": False}
        if len(slices):
            first = slices.iloc[0]
            shared = inside[first["positions"]].sum()
            result |= {"rule": first["rule"], "found": 2 * shared >= inside.sum() + first["rows"] - shared}
            result |= {
                "holds": slices["holds"].mean(),
                "raised": (slices["true rate"] > 1.5 * np.mean(given != true)).mean(),
                "width": first["high"] - first["low"],
            }
            result |= {"rate error": abs(first["error_rate"] - first["true rate"])}
        yield result


def at_random(dataset, seed):
    X, true = FAMILIES[dataset](np.random.default_rng(seed), (1000, 3000)[seed % 2])
    X, given = plant(X, true, "nothing", seed)[0], raoloss.noise.corrupt(true, (0.05, 0.15, 0.3)[seed % 3], seed=seed)
    for answers, slices in stages(X, given, true, seed, 150, cheaply_fitted):
        yield {"answers": answers, "any": len(slices) > 0, "rule": "; ".join(slices["rule"])}


def real(dataset, seed):
    task = load_task(dataset)
    slices = dict(stages(task.train, task.given, task.true, seed, 200))[200].drop(columns="positions")
    yield from slices.assign(overall=np.mean(task.given != task.true)).round(2).to_dict("records")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--generated", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.generated:
        runs = [{"dataset": name, "seed": seed} for seed in seeds for name in FAMILIES]
        found = resumed(options.out / "random-slices.csv", runs, at_random).groupby(["answers", "dataset"])["any"]
        print(markdown(found.agg(runs="size", with_a_slice="sum")))
        return
    runs = [
        {"dataset": name, "by": by, "seed": seed}
        for seed in seeds
        for name in [*TABLES, *TEXTS, IMAGES]
        for by in ("category", "word" if name in TEXTS else "range", "nothing")
    ]
    results = resumed(options.out / "slices.csv", runs, partial(planted, options.out))
    groups = results.astype({"found": float, "any": float}).groupby(["by", "answers"])
    print(
        markdown(
            groups[["found", "any", "holds", "raised", "width", "rate error"]]
            .mean()
            .round(2)
            .assign(runs=groups.size())
        )
    )
    runs = [{"dataset": name, "seed": seed} for name in REAL for seed in seeds]
    print(markdown(resumed(options.out / "real-slices.csv", runs, real).set_index(["dataset", "seed"])))


if __name__ == "__main__":
    main()
