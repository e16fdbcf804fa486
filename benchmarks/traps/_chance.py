"""Right labels that are outcomes of chance. They look like noise, yet the probabilities must be sound at once."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import raoloss
from benchmarks.shared.audits import reviewed
from benchmarks.shared.outcomes import OUTCOMES

DATASETS = OUTCOMES
WORST = {"log loss over logistic regression's": "max", "flagged": "max"}


def run(name, seed, most_rows):
    rng = np.random.default_rng(seed)
    X, chances = OUTCOMES[name](rng, 3 * most_rows)
    y, train, test = rng.multinomial(1, chances).argmax(axis=1), slice(most_rows), slice(most_rows, None)
    codes = pd.get_dummies(X)
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(codes[train], y[train]).predict_proba(codes[test])

    def scored(case, model):
        excess = log_loss(y[test], model.predict_proba(X[test])) - log_loss(y[test], peer)
        return {"case": case, "log loss over logistic regression's": excess, "flagged": model.audit_.flagged.mean()}

    model = raoloss.RobustClassifier(random_state=seed).fit(X[train], y[train])
    yield scored("no answers", model)
    yield scored("100 answers", model.fit(X[train], y[train], review=reviewed(model.audit_, X[train], y, seed, 100)))
