"""Real label noise on pretrained features: `RobustClassifier` against cleanlab over tuned logistic regression.

python -m benchmarks pretrained [agnews_noisy] [cifar10n] [--peers-only]

The first run downloads the two encoders and embeds the data. Later runs read the cache.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import raoloss
from benchmarks.shared.tasks import Task, data_folder, load_task
from raoloss.features.pretrained import Encoder

ENCODERS = {"agnews_noisy": "sentence-transformers/all-MiniLM-L6-v2", "cifar10n": "facebook/dinov2-small"}


def image_task(folder):
    """The first 10,000 training images, with the worst of each one's three labels, written out as PNG files."""
    train, test = (dict(np.load(data_folder() / "cifar10n" / f"{part}.npz")) for part in ("train_0", "test"))
    tables = []
    for name, part in {"train": train, "test": test}.items():
        paths = [str(Path(folder, f"{name}{row}.png")) for row in range(len(part["images"]))]
        for path, pixels in zip(paths, part["images"], strict=True):
            Image.fromarray(pixels).save(path)
        tables.append(pd.DataFrame({"image": paths}))
    return Task("cifar10n", "real", tables[0], train["label_worst"], train["true_label"], tables[1], test["label"])


def scores(task, predicted, flagged=None, suspicion=None):
    row = {"accuracy": 100 * np.mean(predicted == task.test_labels)}
    if flagged is not None:
        wrong = task.given != task.true
        row |= {
            "F1 of flagged": f1_score(wrong, flagged),
            "average precision": average_precision_score(wrong, suspicion),
        }
    return row


def peers(task):
    encoder = Encoder(ENCODERS[task.dataset])
    (kind,) = encoder.kinds
    embed = encoder.embed_texts if kind == "text" else encoder.embed_images
    train, test = embed(task.train[kind]), embed(task.test[kind])
    scaler = StandardScaler().fit(train)
    train, test = scaler.transform(train), scaler.transform(test)
    classes, labels = np.unique(task.given, return_inverse=True)
    search = GridSearchCV(LogisticRegression(max_iter=500), {"C": np.logspace(-5, -1, 9)}, cv=5).fit(train, labels)
    print(f"{task.dataset}: C = {search.best_params_['C']:.2g}, by cross-validated accuracy on the given labels")
    cleaned = CleanLearning(
        search.estimator.set_params(**search.best_params_), seed=0, find_label_issues_kwargs={"n_jobs": 1}
    )
    issues = cleaned.fit(train, labels).get_label_issues()
    return {
        "tuned logistic regression": scores(task, classes[search.predict(test)]),
        "cleanlab over it": scores(
            task, classes[cleaned.predict(test)], issues["is_label_issue"], -issues["label_quality"]
        ),
    }


def ours(task):
    kinds = {name: name for name in task.train}
    model = raoloss.RobustClassifier(encoder=ENCODERS[task.dataset], column_types=kinds).fit(task.train, task.given)
    return {"raoloss": scores(task, model.predict(task.test), model.audit_.flagged, model.audit_.error_probability)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=list(ENCODERS))
    parser.add_argument("--peers-only", action="store_true")
    arguments = parser.parse_args()
    for dataset in arguments.datasets:
        with tempfile.TemporaryDirectory() as folder:
            task = image_task(folder) if dataset == "cifar10n" else load_task(dataset)
            rows = peers(task) | ({} if arguments.peers_only else ours(task))
        print(pd.DataFrame(rows).T.round(3).to_string(na_rep=""), "\n", flush=True)


if __name__ == "__main__":
    main()
