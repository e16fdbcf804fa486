"""`audit_labels` against cleanlab's `find_label_issues`, on the same forest's out-of-fold probabilities.

python -m benchmarks same-probabilities
"""

import warnings

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import raoloss
from benchmarks.classifier.added_noise import INJECTED
from benchmarks.shared.peers import forest, peer_inputs
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import load_task


def main():
    results = []
    for dataset, condition in [*INJECTED, ("music_genre", "real"), ("labelme", "real")]:
        task = load_task(dataset, condition)
        codes, wrong = np.unique(task.given, return_inverse=True)[1], task.given != task.true
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            probabilities = cross_val_predict(forest(0), peer_inputs(task)[0], codes, cv=folds, method="predict_proba")
        flags = {
            "raoloss": raoloss.audit_labels(codes, probabilities).flagged,
            "cleanlab": find_label_issues(codes, probabilities, n_jobs=1),
        }
        row = {f"F1, {name}": f1_score(wrong, found) if wrong.any() else np.nan for name, found in flags.items()}
        row |= {f"right labels flagged, {name}": found[~wrong].mean() for name, found in flags.items()}
        results.append({"labels": condition} | row)
    print(markdown(pd.DataFrame(results).groupby("labels").mean().round(3)))


if __name__ == "__main__":
    main()
