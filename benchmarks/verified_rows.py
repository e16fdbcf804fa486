"""What 200 randomly drawn, verified rows are worth where the errors are systematic. Means over five draws.

python benchmarks/verified_rows.py
"""

import numpy as np
import pandas as pd
from noisy_labels import markdown
from tasks import load_task

from raoloss import RobustClassifier

DRAWS, ROWS = 5, 200


def main():
    results = []
    for dataset in ("trec_weak", "hausa_news"):
        task = load_task(dataset)
        truth, test = np.mean(task.given != task.true), (task.test, task.test_labels)
        ignoring = RobustClassifier().fit(task.train, task.given)
        for seed in range(DRAWS):
            verified = np.random.default_rng(seed).permutation(len(task.true)) < ROWS
            labels = np.where(verified, task.true, task.given)
            using = RobustClassifier(random_state=seed).fit(task.train, labels, verified=verified)
            alone = RobustClassifier(random_state=seed).fit(task.train[verified], labels[verified])
            results.append(
                {
                    "data": dataset,
                    "true rate": truth,
                    "estimate without them": ignoring.audit_.noise_rate,
                    "estimate with them": using.audit_.noise_rate,
                    "accuracy without them": ignoring.score(*test),
                    "on them alone": alone.score(*test),
                    "with them": using.score(*test),
                }
            )
    table = 100 * pd.DataFrame(results).set_index("data")
    print(markdown(table.round(1)), markdown(table.groupby("data").mean().round(1)), sep="\n")


if __name__ == "__main__":
    main()
