"""Real noise in text or images, and a reviewer: the default against cleanlab over the same encoder.

python -m benchmarks pretrained [SET ...] [--seeds 3] [--methods raoloss cleanlab fine-tuned no-encoder]

SET is a data set, or `others` for the rest of the text sets with real noise. At most 2,500 rows of each are used.
The first run downloads the encoder and embeds the data. Finished runs are kept in --out, so it resumes.
"""

import argparse
import tempfile
import time
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.classification import CleanLearning
from PIL import Image
from scipy import sparse
from sklearn.metrics import average_precision_score

import raoloss
from benchmarks.classifier.real_noise import budget, review_ours
from benchmarks.shared.peers import is_text, peer_inputs, tuned_logistic
from benchmarks.shared.tables import markdown
from benchmarks.shared.tasks import Task, data_folder, load_task, resumed
from raoloss.features.pretrained import Encoder

SETS = ["fomc_llm", "stars_llm", "reviews_llm", "finance_llm", "trec_weak"]
OTHERS = ["hausa_news", "yoruba_news", "medical_cause", "sms_rules", "agnews_noisy", "jira_bugs", "movie_reviews"]
ROWS = 2_500


def text_task(dataset):
    task = load_task(dataset)
    return replace(task, train=task.train[:ROWS], given=task.given[:ROWS], true=task.true[:ROWS])


def image_task(folder):
    """CIFAR-10N with the worst of each image's three labels, written out as PNG files."""
    train, test = (dict(np.load(data_folder() / "cifar10n" / f"{part}.npz")) for part in ("train_0", "test"))
    tables = []
    for name, images in {"train": train["images"][:ROWS], "test": test["images"]}.items():
        paths = [str(Path(folder, f"{name}{row}.png")) for row in range(len(images))]
        for path, pixels in zip(paths, images, strict=True):
            Image.fromarray(pixels).save(path)
        tables.append(pd.DataFrame({"image": paths}))
    given, true = train["label_worst"][:ROWS], train["true_label"][:ROWS]
    return Task("cifar10n", "real", tables[0], given, true, tables[1], test["label"])


def peer_features(task):
    """Centred embeddings of about unit length, beside a text's TF-IDF."""
    if is_text(task):
        encoder = Encoder("intfloat/e5-small-v2")
        train, test = (encoder.embed_texts(encoder.prompt + part["text"]) for part in (task.train, task.test))
    else:
        train, test = (Encoder("facebook/dinov2-small").embed_images(part["image"]) for part in (task.train, task.test))
    centre = train.mean(axis=0)
    vectors = [(part - centre) / np.linalg.norm(train - centre, axis=1).mean() for part in (train, test)]
    if not is_text(task):
        return vectors
    return [sparse.hstack(parts, format="csr") for parts in zip(peer_inputs(task), vectors, strict=True)]


def cleanlab(task, seed):
    """Over tuned logistic regression, retrained and ranked anew four times."""
    (train, test), (classes, labels) = peer_features(task), np.unique(task.given, return_inverse=True)
    best = tuned_logistic(seed).fit(train, labels).best_estimator_

    def solve():
        model = CleanLearning(best, seed=seed, find_label_issues_kwargs={"n_jobs": 1}).fit(train, labels)
        accuracy = 100 * np.mean(classes[model.predict(test)] == task.test_labels)
        return accuracy, -model.get_label_issues()["label_quality"].to_numpy()

    (before, suspicion), asked, wrong = solve(), np.zeros(0, int), task.given != task.true
    precision = average_precision_score(wrong, suspicion)
    for part in np.array_split(np.arange(budget(task)), 4):
        order = np.argsort(-suspicion, kind="stable")
        asked = np.r_[asked, order[~np.isin(order, asked)][: len(part)]]
        labels[asked] = np.searchsorted(classes, task.true[asked])
        after, suspicion = solve()
    return before, precision, wrong[asked].sum(), after


def ours(task, seed, **options):
    kinds = None if is_text(task) else {"image": "image"}
    model = raoloss.RobustClassifier(random_state=seed, column_types=kinds, **options).fit(task.train, task.given)
    before = 100 * model.score(task.test, task.test_labels)
    precision = average_precision_score(task.given != task.true, model.audit_.error_probability)
    review, result = review_ours(task, model.audit_, seed)
    after = 100 * model.fit(task.train, task.given, review=review).score(task.test, task.test_labels)
    return before, precision, result["found"], after


METHODS = {
    "raoloss": ours,
    "cleanlab": cleanlab,
    "fine-tuned": partial(ours, finetune=True),
    "no-encoder": partial(ours, encoder=None),
}
MEASURES = ["accuracy", "average precision", "errors found", "after the review", "processor seconds"]


def solve(method, dataset, seed):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        task, start = image_task(folder) if dataset == "cifar10n" else text_task(dataset), time.process_time()
        yield dict(zip(MEASURES, (*METHODS[method](task, seed), time.process_time() - start), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["raoloss", "cleanlab"])
    parser.add_argument("--out", type=Path, default=Path("raoloss-benchmark"))
    options = parser.parse_args()
    runs = [
        {"method": method, "dataset": name, "seed": seed}
        for seed in range(options.seeds)
        for method in options.methods
        for name in (OTHERS if options.sets == ["others"] else options.sets)
    ]
    results = resumed(options.out / "pretrained.csv", runs, solve)
    print(markdown(results.groupby("method", sort=False)[MEASURES].mean().round(2)))
    print(markdown(results.groupby(["dataset", "method"])[MEASURES].mean().round(2)))


if __name__ == "__main__":
    main()
