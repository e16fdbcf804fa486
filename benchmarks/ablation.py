"""What each part of RobustClassifier earns, on the benchmark's tables.

python benchmarks/ablation.py

The candidates are trained once a task. Each variant pools a subset of them, so it differs in nothing else.
"""

import numpy as np
import pandas as pd
from noisy_labels import TASKS, markdown, score
from peers import Answer, is_text
from tasks import load_task

from raoloss.classifier.learning import Method, agree, first_estimate, learn
from raoloss.classifier.problem import Problem
from raoloss.features.featurizer import Featurizer
from raoloss.noise.audit import Findings
from raoloss.progress import silent

KEEP = {
    "everything": lambda one: True,
    "no training through the noise": lambda one: not one.corrected,
    "no hidden layers": lambda one: "network" not in one.model,
    "no trees": lambda one: "trees" not in one.model,
    "no linear models": lambda one: "linear" not in one.model,
    "no Fisher–Rao": lambda one: one.loss != "fisher-rao",
    "uncorrected cross entropy alone": lambda one: one.loss == "cross-entropy" and not one.corrected,
    "uncorrected Fisher–Rao alone": lambda one: one.loss == "fisher-rao" and not one.corrected,
}


def variants(problem, candidates):
    for name, keep in KEEP.items():
        kept = [one for one in candidates if keep(one)]
        yield name, kept, first_estimate(problem, [one for one in kept if not one.corrected], None)
    best = max(candidates, key=lambda one: np.mean(one.held_out.argmax(axis=1) == problem.labels))
    yield (
        "the best single candidate",
        [best],
        first_estimate(problem, [one for one in candidates if not one.corrected], None),
    )


def main():
    results, method = [], Method.of("auto", None)
    for dataset, condition in TASKS["standard"]:
        task = load_task(dataset, condition)
        if is_text(task):
            continue
        classes, labels = np.unique(task.given, return_inverse=True)
        featurizer = Featurizer.fit(task.train)
        features, test = featurizer.transform(task.train), featurizer.transform(task.test)
        nothing = np.zeros(len(labels), bool)
        problem = Problem(features, labels, len(classes), np.ones(len(labels), np.float32), nothing, 0, "cpu")
        candidates = learn(problem, method, silent).candidates
        for name, kept, transition in variants(problem, candidates):
            consensus = agree(problem, kept, transition, method)
            audit = Findings.from_model(consensus.evidence(labels), consensus.noise, nothing).audit(
                classes, nothing, None
            )
            predicted = classes[consensus.pool.log_proba(test).argmax(axis=1)]
            answer = Answer(predicted, audit.error_probability, audit.flagged, audit.noise_rate)
            results.append({"variant": name, "condition": condition} | score(task, answer))
    means = pd.DataFrame(results).groupby(["variant", "condition"], sort=False).mean()
    table = means["accuracy"].unstack(sort=False).round(1)
    table["F1, injected noise"] = means["F1"].unstack()[["uniform40", "pair30"]].mean(axis=1).round(3)
    print(markdown(table))


if __name__ == "__main__":
    main()
