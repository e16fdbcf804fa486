"""Crowds and rule sets, also rules of one class and a shared bias. The consensus must not fall under the majority."""

import numpy as np

import raoloss
from benchmarks.audit._crowds import FAMILIES, FEATURES, make_crowd, out_of_fold

DATASETS = FAMILIES
WORST = {"points over the majority": "min"}


def scored(case, audit, true):
    gains = (audit.suggested_label == true).astype(int) - (audit.given_label == true)
    return {"case": case, "points over the majority": 100 * np.mean(gains[audit.unverified])}


def run(name, seed, most_rows):
    """A fit takes the longest, so each seed has one, and the seeds take the kinds of features in turn."""
    for number, features in enumerate(FEATURES, list(FAMILIES).index(name)):
        X, true, answers = make_crowd(name, features, seed, min(most_rows, 1000))
        y, classes = raoloss.Annotations(answers), np.arange(true.max() + 1)
        if answers["row"].duplicated().mean() > 0.2:
            yield scored("votes alone", raoloss.audit_labels(y), true[: y.n_rows])
        audit = raoloss.audit_labels(y, out_of_fold(X, answers, len(classes)), classes)
        yield scored(f"linear model, {features} features", audit, true)
        if (number + seed) % len(FEATURES) == 0:
            yield scored(
                f"fit, {features} features",
                raoloss.RobustClassifier(encoder=None, random_state=seed).fit(X, y).audit_,
                true,
            )
