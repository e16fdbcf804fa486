"""The boosting adapters against each host's built-in objective, with the same settings, all stopped early.

python -m benchmarks boosting
"""

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from sklearn.model_selection import train_test_split

from benchmarks.shared.tasks import CONDITIONS, TABLES, load_task
from raoloss.integrations.lightgbm import LightGBMClassifier
from raoloss.integrations.xgboost import XGBoostClassifier

SETTINGS = {"n_estimators": 300, "learning_rate": 0.2, "early_stopping_rounds": 20}


def accuracies(task):
    table = pd.get_dummies(pd.concat([task.train, task.test])).to_numpy(float)
    inputs, test_inputs = np.split(table, [len(task.train)])
    classes, labels = np.unique(task.given, return_inverse=True)
    X, valid_X, y, valid_y = train_test_split(inputs, labels, test_size=0.15, stratify=labels, random_state=0)
    hosts = {
        "LightGBM": (LightGBMClassifier, lightgbm.LGBMClassifier(**SETTINGS, verbose=-1, n_jobs=1)),
        "XGBoost": (XGBoostClassifier, xgboost.XGBClassifier(**SETTINGS, n_jobs=1)),
    }
    validation = {
        "LightGBM": {"eval_X": valid_X, "eval_y": valid_y},
        "XGBoost": {"eval_set": [(valid_X, valid_y)], "verbose": False},
    }
    for host, (adapter, built_in) in hosts.items():
        for objective, model in {"built-in": built_in, "fisher-rao": adapter(built_in)}.items():
            predicted = classes[model.fit(X, y, **validation[host]).predict(test_inputs)]
            yield task.dataset, task.condition, host, objective, 100 * np.mean(predicted == task.test_labels)


if __name__ == "__main__":
    rows = [row for table in TABLES for noise in CONDITIONS for row in accuracies(load_task(table, noise))]
    results = pd.DataFrame(rows, columns=["table", "labels", "host", "objective", "accuracy"])
    for index in (["table", "labels"], ["labels"]):
        print(results.pivot_table("accuracy", index, ["host", "objective"], sort=False).round(1).to_string(), "\n")
