"""Sets with real noise, on which right answers must not make the model worse."""

import raoloss
from benchmarks.shared.audits import reviewed
from benchmarks.shared.tasks import load_task

# `python -m benchmarks real-noise` has the same measure for its own sets.
DATASETS = ["fomc_llm", "stars_llm", "reviews_llm", "finance_llm", "trec_weak"]
WORST = {"points gained": "min"}
ROWS = 2500


def run(name, seed, most_rows):
    task = load_task(name)
    X, y = task.train[:ROWS], task.given[:ROWS]
    model = raoloss.RobustClassifier(encoder=None, random_state=seed).fit(X, y)
    before = model.score(task.test, task.test_labels)
    model.fit(X, y, review=reviewed(model.audit_, X, task.true, seed, min(200, 10 * (len(y) // 50))))
    yield {"case": name, "points gained": 100 * (model.score(task.test, task.test_labels) - before)}
