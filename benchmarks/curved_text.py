"""Flat against curved losses on text with a class hierarchy: a linear model on TF-IDF words and word pairs.

python benchmarks/curved_text.py [losses] [sgd] [uniform] [ceiling] [strength] [--cache DIR] [--only clinc150]

Each loss gets the learning rate that is best with the first seed, and each run stops at its best epoch. Both are
judged on validation rows whose labels are as noisy as the training rows'. `strength` never reads the test rows.
"""

import argparse
from dataclasses import replace
from functools import cache, cached_property, partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import ComplementNB
from tasks import data_folder, load_task

from raoloss import get_loss
from raoloss.compare import Noise, Plan, Run, Task, train_runs
from raoloss.features.pretrained import Encoder
from raoloss.labelspace import Hierarchy, LabelSpace, LatentSpace, autoencode
from raoloss.labelspace.kernels import CurvedFisherRao, CurvedQuadratic, curved_cross_entropy
from raoloss.noise import corrupt
from raoloss.training import Recipe

SEEDS, EPOCHS, NOISE_RATE = 3, 12, 0.4
RATES = {"adamw": 0.05 * 2.5 ** np.arange(-4, 5), "sgd": 8 * 2.5 ** np.arange(-4, 5)}
# TF-IDF values are small beside the bias's input of 1, and under SGD no one rate would suit both.
INPUT_SCALES = {"adamw": 1, "sgd": 8}
FLAT = {
    "cross entropy": get_loss("cross-entropy"),
    "Fisher–Rao": get_loss("fisher-rao"),
    "Hellinger": get_loss("hellinger"),
    "q-CE (0.3)": get_loss("q-cross-entropy", q=0.3),
    "MAE": get_loss("mae"),
    "MSE": get_loss("mse"),
}
CURVED = {
    "curved Fisher–Rao": CurvedFisherRao,
    "proper form": curved_cross_entropy,
    "similarity form": partial(curved_cross_entropy, form="similarity"),
    "paper form (0.1)": partial(curved_cross_entropy, form="paper", scale=0.1),
    "quadratic": CurvedQuadratic,
}


def flat(*names):
    return [(name, "flat", None) for name in names]


def curved(names, sources, strengths=(None,)):
    return [(name, source, strength) for name in names for source in sources for strength in strengths]


CONTROLS = curved(["curved Fisher–Rao"], ["constant", "shuffled"])
BEST_FLAT = flat("cross entropy", "Fisher–Rao", "q-CE (0.3)")
# Each part: its optimiser, its kinds of noise, and its (loss, source of similarity, strength).
PARTS = {
    "losses": (
        "adamw",
        ["clean", "inside groups"],
        flat(*FLAT)
        + curved(CURVED, ["hierarchy"])
        + CONTROLS
        + curved(["curved Fisher–Rao"], ["confusion", "class names", "autoencoder"]),
    ),
    "sgd": ("sgd", ["clean", "inside groups"], BEST_FLAT + curved(list(CURVED)[:3], ["hierarchy"]) + CONTROLS),
    "uniform": ("adamw", ["uniform"], BEST_FLAT + curved(["curved Fisher–Rao"], ["hierarchy"]) + CONTROLS),
    "ceiling": ("adamw", ["wrong rows removed"], flat("cross entropy")),
    "strength": (
        "adamw",
        ["clean", "inside groups"],
        flat("cross entropy") + curved(["curved Fisher–Rao"], ["hierarchy"], [0.15, 0.3, 0.45]),
    ),
}


class Corpus:
    def __init__(self, name, input_scale, hide_test):
        loaded = load_task(name)
        self.tree = Hierarchy(data_folder() / name / "hierarchy.csv")
        index = pd.Index(self.tree.classes).get_indexer
        parts = [(loaded.train["text"], index(loaded.given)), (loaded.test["text"], index(loaded.test_labels))]
        if hide_test:
            rows = next(KFold(4, shuffle=True, random_state=0).split(loaded.given))
            parts = [(parts[0][0].iloc[some], parts[0][1][some]) for some in rows]
        (texts, labels), (test_texts, test_labels) = parts
        words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, dtype=np.float32).fit(texts)
        inputs, test_inputs = (input_scale * words.transform(some) for some in (texts, test_texts))
        self.clean = Task(inputs, labels, test_inputs, test_labels, len(self.tree.classes))
        self.space = cache(self._space)

    def task(self, noise, seed):
        if noise == "clean":
            return self.clean
        if noise == "wrong rows removed":
            right = self.task("inside groups", seed).labels == self.clean.labels
            return replace(self.clean, inputs=self.clean.inputs[right], labels=self.clean.labels[right])
        parents = np.array([self.tree.parents[name] for name in self.tree.classes])
        wrong = (parents[:, None] == parents) | (noise == "uniform")
        np.fill_diagonal(wrong, False)
        transition = (1 - NOISE_RATE) * np.eye(len(wrong)) + NOISE_RATE * wrong / wrong.sum(1, keepdims=True)
        # Not the seed that draws the validation rows.
        labels = corrupt(self.clean.labels, seed=seed + 100, classes=np.arange(len(wrong)), transition=transition)
        return replace(self.clean, labels=labels)

    @cached_property
    def codes(self):
        return autoencode(self.clean.inputs)

    def _space(self, source, noise, seed):
        """Whatever is learnt from labels is learnt from the noisy ones."""
        task, hierarchy = self.task(noise, seed), LabelSpace.from_hierarchy(self.tree)
        if source == "confusion":
            folds = KFold(5, shuffle=True, random_state=0)
            predicted = cross_val_predict(ComplementNB(), task.inputs, task.labels, cv=folds)
            return LabelSpace.from_confusion(confusion_matrix(task.labels, predicted, labels=range(task.n_classes)))
        if source == "class names":
            names = [name.replace("_", " ") for name in self.tree.classes]
            return LabelSpace.from_embeddings(Encoder("sentence-transformers/all-MiniLM-L6-v2").embed_texts(names))
        if source == "autoencoder":
            return LatentSpace(self.codes, task.labels).space
        return {"hierarchy": hierarchy, "constant": hierarchy.constant(), "shuffled": hierarchy.shuffled(seed)}[source]

    def kernel(self, arm, noise, seed):
        loss, source, strength = arm
        if source == "flat":
            return FLAT[loss].kernel
        return CURVED[loss](self.space(source, noise, seed), **({} if strength is None else {"strength": strength}))


def stopped(corpus, noise, plan, folder, seed, trials):
    """For each (arm, learning rate), the row of its best epoch."""
    names = {", ".join(str(part) for part in arm if part): arm for arm, _ in trials}
    titles = {arm: name for name, arm in names.items()}
    kernels = {arm: corpus.kernel(arm, noise, seed) for arm in titles}
    runs = [Run(titles[arm], kernels[arm], Noise(), rate, seed) for arm, rate in trials]
    scores = {"outside_group": corpus.tree.share_outside_group}
    curves = train_runs(corpus.task(noise, seed), runs, plan, scores=scores, cache=folder)
    keys = ["loss", "learning_rate"]
    best = curves.loc[curves.groupby(keys, sort=False)["validation_accuracy"].idxmax()]
    last = curves[curves["epoch"] == plan.epochs].set_index(keys)["accuracy"].rename("last_accuracy")
    return best.join(last, on=keys).assign(arm=best["loss"].map(names))


def tuned(train, arms, ladder):
    """Every seed's row at each arm's rate. The search widens until the best rate has a worse one on both sides."""
    middle = len(ladder) // 2
    tried = pd.DataFrame()
    pending = [(arm, rate) for arm in arms for rate in ladder[middle - 1 : middle + 2]]
    while pending:
        tried = pd.concat([tried, train(0, pending)], ignore_index=True)
        best = tried.loc[tried.groupby("loss", sort=False)["validation_accuracy"].idxmax()]
        chosen = list(zip(best["arm"], best["learning_rate"], strict=True))
        beside = [(arm, other) for arm, rate in chosen for other in ladder if abs(np.log(other / rate)) < 1]
        done = set(zip(tried["arm"], tried["learning_rate"], strict=True))
        pending = [trial for trial in beside if trial not in done]
    return pd.concat([best, *(train(seed, chosen) for seed in range(1, SEEDS))])


def show(title, rows):
    print(f"\n{title}\n\n| loss | rate | epoch | accuracy | outside the group | accuracy at the last epoch |")
    print("|---" * 6 + "|")
    for name, runs in rows.groupby("loss", sort=False):
        measures = (100 * runs[column] for column in ("accuracy", "outside_group", "last_accuracy"))
        cells = " | ".join(f"{values.mean():.2f} ± {values.std():.2f}" for values in measures)
        print(f"| {name} | {runs['learning_rate'].iloc[0]:.3g} | {runs['epoch'].mean():.0f} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--only", nargs="+", default=["clinc150", "trec_fine"])
    parser.add_argument("--cache", help="a folder that keeps finished runs")
    arguments = parser.parse_args()
    for part in arguments.parts:
        optimizer, noises, arms = PARTS[part]
        plan = Plan(Recipe(optimizer=optimizer, batch_size=256), EPOCHS)
        for name in arguments.only:
            corpus = Corpus(name, INPUT_SCALES[optimizer], hide_test=part == "strength")
            for noise in noises:
                train = partial(stopped, corpus, noise, plan, arguments.cache)
                show(f"{part}: {name}, {noise}", tuned(train, arms, RATES[optimizer]))


if __name__ == "__main__":
    main()
