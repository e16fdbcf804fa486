"""`RobustClassifier` with and without a label space, on clean labels and with 40% wrong inside their groups.

python -m benchmarks curved-classifier [clinc150] [trec_fine] [--seeds 3]
"""

import argparse
import time
from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from benchmarks.label_spaces._tasks import wrong_labels
from benchmarks.shared.tasks import data_folder, load_task
from raoloss import Hierarchy, LabelSpace, RobustClassifier


def measure(task, tree, space, noise, seed):
    names, index = np.array(tree.classes), pd.Index(tree.classes).get_indexer
    given = task.true if noise == "clean" else names[wrong_labels(index(task.true), tree, noise, seed)]
    start = time.process_time()
    model = RobustClassifier(label_space=space, encoder=None, random_state=seed).fit(task.train, given)
    seconds, predicted, wrong = time.process_time() - start, model.predict(task.test), given != task.true
    return {
        "accuracy": 100 * np.mean(predicted == task.test_labels),
        "outside the group": 100 * tree.share_outside_group(index(task.test_labels), index(predicted)),
        "F1 of the flags": f1_score(wrong, model.audit_.flagged) if wrong.any() else np.nan,
        "CPU seconds": seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["clinc150", "trec_fine"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.datasets:
        task, tree = load_task(name), Hierarchy(data_folder() / name / "hierarchy.csv")
        space = LabelSpace.from_hierarchy(tree)
        spaces = {"none": None, "hierarchy": space, "shuffled": space.shuffled()}
        for noise, source in product(["inside groups", "clean"], spaces):
            runs = pd.DataFrame(measure(task, tree, spaces[source], noise, seed) for seed in range(options.seeds))
            cells = (f"{column} {values.mean():.3f} ± {values.std():.3f}" for column, values in runs.items())
            print(f"{name}, {noise}, {source}:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
