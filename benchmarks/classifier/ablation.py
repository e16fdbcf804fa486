"""What each part of RobustClassifier earns, on the benchmark's tables.

python -m benchmarks ablation

The candidates are trained once a task. Each variant pools a subset of them, so it differs in nothing else.
"""

import numpy as np
import pandas as pd

from benchmarks.classifier.added_noise import INJECTED, score
from benchmarks.shared.peers import Answer
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task
from raoloss.audit.evidence import weigh_labels
from raoloss.audit.scores import Scores
from raoloss.audit.transition import anchor_transition
from raoloss.classifier.ensemble import fit_ensemble
from raoloss.classifier.folds import make_folds
from raoloss.classifier.learning import first_estimate, learn
from raoloss.classifier.method import Method
from raoloss.classifier.problem import Problem
from raoloss.classifier.rows import read_rows
from raoloss.progress import silent

KEEP = {
    "everything": lambda one: True,
    "no training through the noise": lambda one: not one.corrected,
    "no hidden layers": lambda one: "network" not in one.model,
    "no Fisher–Rao networks": lambda one: one.loss != "fisher-rao",
    "no network on the trees' columns": lambda one: "trees' columns" not in one.model,
    "no last round": lambda one: "whitened" not in one.model,
    "no extra trees": lambda one: "extra trees" not in one.model,
    "no boosted trees": lambda one: "boosted trees" not in one.model,
    "no linear models": lambda one: "linear" not in one.model,
}


def variants(problem, candidates):
    """Each variant's candidates, and the noise as the pool of just those sees it."""
    best = max(candidates, key=lambda one: problem.agreement(one.out_of_fold))
    first = first_estimate(problem, [one for one in candidates if not one.corrected], None)
    for name, keep in (KEEP | {"the best single candidate": lambda one: one is best}).items():
        kept = [one for one in candidates if keep(one)]
        pooled = fit_ensemble(problem, kept, first, None).out_of_fold(problem.noise_rows)
        yield name, kept, anchor_transition(problem.noise_scores(pooled))


def main():
    results = []
    for dataset, condition in INJECTED:
        task = load_task(dataset, condition)
        classes, labels = np.unique(task.given, return_inverse=True)
        rows, every = read_rows(task.train, labels, classes), np.ones(len(labels), bool)
        folds = make_folds(None, task.train, labels, rows.grouping.groups, every, 0)
        problem = Problem(rows.features, labels, len(classes), every.astype(np.float32), folds, 0)
        test = rows.reader(task.test)
        for name, kept, transition in variants(problem, learn(problem, Method(), silent).candidates):
            ensemble = fit_ensemble(problem, kept, transition, None)
            scores = Scores.from_probabilities(np.exp(ensemble.out_of_fold()), labels)
            audit = weigh_labels(classes, scores, rows.grouping).findings().audit
            predicted = classes[ensemble.predictor.log_proba(test).argmax(axis=1)]
            answer = Answer(predicted, audit.error_probability, audit.flagged, audit.noise_rate)
            results.append({"variant": name, "condition": condition} | score(task, answer))
    means = pd.DataFrame(results).groupby(["variant", "condition"], sort=False).mean()
    table = means["accuracy"].unstack(sort=False).round(1)
    table["F1, injected noise"] = means["F1"].unstack()[["uniform40", "pair30"]].mean(axis=1).round(3)
    print(markdown(table))


if __name__ == "__main__":
    main()
