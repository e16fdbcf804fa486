"""`RobustClassifier` with and without a label space, when 40% of the labels are wrong inside their groups.

python benchmarks/curved_classifier.py [clinc150] [trec_fine]
"""

import sys

import numpy as np
import pandas as pd
from curved_tasks import wrong_labels
from sklearn.metrics import average_precision_score, f1_score
from tasks import data_folder, load_task

from raoloss import Hierarchy, LabelSpace, RobustClassifier

SEEDS = 3


def measure(task, tree, space, seed):
    names, index = np.array(tree.classes), pd.Index(tree.classes).get_indexer
    given = names[wrong_labels(index(task.true), tree, "inside groups", seed)]
    model = RobustClassifier(label_space=space, random_state=seed).fit(task.train, given)
    predicted, wrong = model.predict(task.test), given != task.true
    return {
        "accuracy": np.mean(predicted == task.test_labels),
        "outside the group": tree.share_outside_group(index(task.test_labels), index(predicted)),
        "average precision": average_precision_score(wrong, model.audit_.error_probability),
        "F1 of the flags": f1_score(wrong, model.audit_.flagged),
        "noise rate": model.audit_.noise_rate,
    }


def main():
    for name in sys.argv[1:] or ["clinc150", "trec_fine"]:
        task, tree = load_task(name), Hierarchy(data_folder() / name / "hierarchy.csv")
        space = LabelSpace.from_hierarchy(tree)
        for source, chosen in {"none": None, "hierarchy": space, "shuffled": space.shuffled()}.items():
            runs = 100 * pd.DataFrame(measure(task, tree, chosen, seed) for seed in range(SEEDS))
            cells = (f"{column} {values.mean():.1f} ± {values.std():.1f}" for column, values in runs.items())
            print(f"{name}, {source}:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
