"""What the families of `python -m benchmarks traps` have in common."""

import numpy as np
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.metrics import f1_score

import raoloss
from benchmarks.shared.tasks import load_task

BUNDLED = {"wine": load_wine, "iris": load_iris, "breast cancer": load_breast_cancer}


def audit(X, y, seed, **arguments):
    return raoloss.RobustClassifier(encoder=None, random_state=seed).fit(X, y, **arguments).audit_


def score_flags(case, result, wrong):
    wrong, flagged = wrong[~result.verified], result.flagged[~result.verified]
    return {
        "case": case,
        "F1": f1_score(wrong, flagged) if wrong.any() else np.nan,
        "flagged": flagged.mean(),
        "predictable": result.predictable,
    }


def table(name, seed, most_rows):
    task = load_task(name, "clean")
    rows = np.random.default_rng(seed).permutation(len(task.true))[:most_rows]
    return task.train.iloc[rows].reset_index(drop=True), task.true[rows]


def reviewed(first, X, true, seed, n_answers, **options):
    """A review in which the rows asked for have been answered with their `true` labels, ten at a time."""
    review = raoloss.Review(first, X, seed, **options)
    for _ in range(n_answers // 10):
        review.answer(rows := review.next(10), true[rows])
    return review
