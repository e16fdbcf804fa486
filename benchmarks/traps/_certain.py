"""The tables of the family `chance`, with certain labels of which 20% are made wrong. Answers must reveal that."""

import numpy as np
from sklearn.metrics import log_loss

import raoloss
from benchmarks.shared.audits import reviewed
from benchmarks.shared.outcomes import OUTCOMES

DATASETS = OUTCOMES
WORST = {"log loss over that with true labels": "max"}


def run(name, seed, most_rows):
    X, chances = OUTCOMES[name](np.random.default_rng(seed), 3 * most_rows)
    true, train, test = chances.argmax(axis=1), slice(most_rows), slice(most_rows, None)
    y, model = raoloss.noise.corrupt(true[train], 0.2, seed=seed), raoloss.RobustClassifier(random_state=seed)
    best = log_loss(true[test], model.fit(X[train], true[train]).predict_proba(X[test]))
    model.fit(X[train], y, review=reviewed(model.fit(X[train], y).audit_, X[train], true, seed, 100))
    excess = log_loss(true[test], model.predict_proba(X[test])) - best
    yield {"case": name, "log loss over that with true labels": excess}
