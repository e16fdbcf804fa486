"""Numeric targets: four sets with real noise and a reviewer, two with added errors, generated tables, and speed.

python -m benchmarks numbers [real] [added] [generated] [speed] [--seeds 3] [--sets NAME ...] [--tools NAME ...]

cleanlab's CleanLearning runs over boosting, or over ridge regression on our embeddings. Its reviewer answers its worst
rows, and it is then fitted again. Finished runs are kept in --out, so it resumes.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.regression.learn import CleanLearning
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import average_precision_score, f1_score, r2_score
from sklearn.model_selection import cross_val_predict

import raoloss
from benchmarks.shared.audits import reviewed
from benchmarks.shared.peers import is_text, peer_inputs
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task, resumed
from raoloss.features.pretrained import Encoder

REAL, CLEAN = ["air_co", "body_weight", "story_judge", "politeness"], ["concrete", "california_housing"]
FAMILIES = ["linear", "curved", "varying spread", "skewed", "long tails", "mostly zero", "ratings", "no signal"]
FAMILIES += ["steps", "second mode"]
ERRORS = ["clean", "slipped", "swapped", "codes", "a site's unit", "scatter"]
WRONG = 0.05


def peer(task, tool, seed):
    """The peer's model, and its training and test inputs."""
    model, inputs = HistGradientBoostingRegressor(random_state=seed), None if is_text(task) else peer_inputs(task)
    if inputs is None:
        encoder = Encoder("intfloat/e5-small-v2")
        inputs = [encoder.embed_texts("query: " + part["text"]) for part in (task.train, task.test)]
        model = Ridge(RidgeCV(np.logspace(-2, 3, 11)).fit(inputs[0], task.given).alpha_)
    return CleanLearning(model, seed=seed) if tool == "cleanlab" else model, *inputs


def real(dataset, tool, seed):
    task = load_task(dataset)
    off, n_answers = np.abs(task.given - task.true), min(200, 10 * (len(task.true) // 50))
    wrong = off >= np.quantile(off, 0.9)
    if tool == "raoloss":
        model, X, test = raoloss.RobustRegressor(random_state=seed), task.train, task.test
    else:
        model, X, test = peer(task, tool, seed)
    result = {"R² before": r2_score(task.test_labels, model.fit(X, task.given).predict(test))}
    if tool == "raoloss":
        suspicion, review = model.audit_.error_probability, reviewed(model.audit_, X, task.true, seed, n_answers)
        asked = review.audit.verified
        model.fit(X, task.given, review=review)
    elif tool == "cleanlab":
        suspicion = -model.get_label_issues()["label_quality"].to_numpy()
        asked = np.argsort(np.argsort(-suspicion)) < n_answers
        model.fit(X, np.where(asked, task.true, task.given))
    if tool != "plain":
        result |= {"average precision": average_precision_score(wrong, suspicion), "found": wrong[asked].sum()}
        result["R² after"] = r2_score(task.test_labels, model.predict(test))
    if tool == "raoloss" and (flagged := review.audit.flagged).any():
        result |= {"flags after": flagged.sum(), "right": np.mean(off[flagged] > review.audit.figures["tolerance"])}
    if tool == "plain":
        result["R² on gold"] = r2_score(task.test_labels, model.fit(X, task.true).predict(test))
    yield result


def corrupted(true, errors, rng, site=None):
    if errors == "a site's unit":
        return np.where(site, 2.2 * true, true)
    if errors == "scatter":
        return true + 0.5 * true.std() * (0.5 + rng.standard_normal(len(true)))
    slipped = true * rng.choice([10, 0.1], len(true))
    others = {"clean": true, "slipped": slipped, "swapped": rng.permutation(true), "codes": -999.0}
    return np.where(rng.random(len(true)) < WRONG, others[errors], true)


def flag_scores(wrong, flagged):
    return {"flagged": flagged.mean(), "F1": f1_score(wrong, flagged) if wrong.any() else np.nan}


def added(dataset, errors, tool, seed):
    task = load_task(dataset)
    given = corrupted(task.true, errors, np.random.default_rng(seed))
    if tool == "raoloss":
        model = raoloss.RobustRegressor(random_state=seed).fit(task.train, given)
        flagged, test = model.audit_.flagged, task.test
    else:
        model, X, test = peer(task, tool, seed)
        model.fit(X, given)
        flagged = model.get_label_issues()["is_label_issue"].to_numpy() if tool == "cleanlab" else None
    scores = {} if flagged is None else flag_scores(given != task.true, flagged)
    yield scores | {"R²": r2_score(task.test_labels, model.predict(test))}


def table(family, n_rows, rng, n_columns=8):
    X, noise = rng.standard_normal((n_rows, n_columns)), rng.standard_normal(n_rows)
    linear = X[:, :6] @ np.array([3, -2, 2, 1, -1, 1]) / 20**0.5
    curved = (X[:, 0] * X[:, 1] + 1.4 * np.sin(2 * X[:, 2]) + 2 * (X[:, 3] > 0)) / 3**0.5
    true = {
        "linear": 50 + 10 * linear + 2 * noise,
        "curved": 50 + 10 * curved + 2 * noise,
        "varying spread": 50 + 10 * linear + 2 * np.exp(0.7 * X[:, 6]) * noise,
        "skewed": 100 * np.exp(linear + 0.3 * noise),
        "long tails": 50 + 10 * curved + 2 * rng.standard_t(3, n_rows),
        "mostly zero": (linear + rng.logistic(size=n_rows) / 2 > 0.7) * 100 * np.exp(0.3 * X[:, 6] + 0.3 * noise),
        "ratings": (3.5 + linear + 0.6 * noise).round().clip(1, 5),
        "no signal": 100 * np.exp(0.5 * noise),
        "steps": 20 + 10.0 * (X[:, 0] > 0) + 5 * (X[:, 1] > 0.5),
        "second mode": 50 + 10 * linear + 2 * noise + 20 * (X[:, 6] * 1000 % 1 < 0.1),  # no model can learn which
    }
    return pd.DataFrame(X).add_prefix("x").assign(site=rng.choice(list("abcde"), n_rows)), true[family]


def generated(family, errors, seed, n_rows=1500):
    """Boosting is the peer here. The reviewer gives 100 answers."""
    rng = np.random.default_rng(seed)
    (X, true), (test, test_true) = table(family, n_rows, rng), table(family, 4000, rng)
    given = corrupted(true, errors, rng, X["site"] == "a")
    model = raoloss.RobustRegressor(random_state=seed).fit(X, given)
    audit, review = model.audit_, reviewed(model.audit_, X, true, seed, 100)
    boosting = HistGradientBoostingRegressor(random_state=seed).fit(pd.get_dummies(X), given)
    low, high = model.predict_range(test).T
    result = flag_scores(given != true, audit.flagged) | {
        "range holds": np.mean((audit.details["low"] <= true) & (true <= audit.details["high"])),
        "on new rows": np.mean((low <= test_true) & (test_true <= high)),
        "boosting's R²": r2_score(test_true, boosting.predict(pd.get_dummies(test))),
        "R²": model.score(test, test_true),
        "R² after": model.fit(X, given, review=review).score(test, test_true),
    }
    after, off = review.audit, np.abs(given - true)
    wrong, (low, high) = (off > audit.figures["tolerance"])[after.unverified], after.noise_rate_interval
    result |= {"rate": wrong.mean(), "estimated": after.noise_rate, "rate holds": float(low <= wrong.mean() <= high)}
    result["F1 after"] = f1_score(wrong, after.flagged[after.unverified]) if wrong.any() else np.nan
    if interval := after.figures["typical_error_interval"]:
        result["size holds"] = float(interval[0] <= np.median(off[off > 0]) <= interval[1])
    yield result


def speed(family, seed):
    rng = np.random.default_rng(seed)
    X, true = table(family, 100_000, rng, 20)
    X, given, times = X.drop(columns="site"), corrupted(true, "slipped", rng), [0.0]
    raoloss.RobustRegressor().fit(X[:100], given[:100])  # the imports
    times[0] = time.process_time()
    cross_val_predict(HistGradientBoostingRegressor(random_state=seed), X, true)
    times.append(time.process_time())
    audit = raoloss.RobustRegressor(random_state=seed).fit(X, given).audit_
    times.append(time.process_time())
    review = reviewed(audit, X, true, seed, 20)
    times.append(time.process_time())
    for _ in range(5):
        review.answer(rows := review.next(1), true[rows])
    boosting, fit, _, answers = np.diff([*times, time.process_time()])
    yield {"boosting, s": boosting, "fit, s": fit, "ratio": fit / boosting, "an answer, s": answers / 5}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=["real", "added", "generated", "speed"])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sets", nargs="+", default=[*REAL, *CLEAN, *FAMILIES], help="sets or families")
    parser.add_argument("--tools", nargs="+", default=["raoloss", "cleanlab", "plain"])
    parser.add_argument("--out", type=Path, default=Path("results/numbers"))
    options = parser.parse_args()
    real_sets, clean, families = ([one for one in some if one in options.sets] for some in (REAL, CLEAN, FAMILIES))
    grids = {
        real: {"dataset": real_sets, "tool": options.tools},
        added: {"dataset": clean, "errors": ERRORS[:3], "tool": options.tools},
        generated: {"family": families, "errors": ERRORS},
        speed: {"family": [one for one in families if one in ("curved", "skewed")]},
    }
    for solve, grid in grids.items():
        if solve.__name__ in options.parts and all(grid.values()):
            runs = pd.MultiIndex.from_product([range(options.seeds), *grid.values()], names=["seed", *grid])
            results = resumed(options.out / f"{solve.__name__}.csv", runs.to_frame().to_dict("records"), solve)
            results = results.drop(columns="seed").dropna(axis=1, how="all")
            print(markdown(results.groupby(list(grid), sort=False).mean().round(3)))
            if solve in (real, generated):
                print(markdown(results.groupby(list(grid)[1], sort=False).mean(numeric_only=True).round(3)))


if __name__ == "__main__":
    main()
