"""Data sets whose classes form groups, the model that each trains, and its wrong labels."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from sklearn.cluster import AgglomerativeClustering
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.naive_bayes import ComplementNB
from sklearn.preprocessing import StandardScaler

from benchmarks.shared.tasks import data_folder, load_task
from raoloss.compare import Plan, Task
from raoloss.features.pretrained import Encoder
from raoloss.labelspace import Hierarchy, LabelSpace, LatentSpace, autoencode
from raoloss.noise import corrupt
from raoloss.reproduce.mnist_files import load_mnist
from raoloss.training import Recipe

NOISE_RATE = 0.4
FASHION_GROUPS = ["top", "long", "top", "long", "top", "shoe", "top", "shoe", "bag", "shoe"]


@dataclass(frozen=True, eq=False)
class Grouped:
    clean: Task
    tree: Hierarchy
    plan: Plan
    usual_rate: float
    n_seeds: int = 5

    def task(self, noise, seed):
        if noise == "clean":
            return self.clean
        if noise == "wrong rows removed":
            right = self.task("inside groups", seed).labels == self.clean.labels
            return replace(self.clean, inputs=self.clean.inputs[right], labels=self.clean.labels[right])
        return replace(self.clean, labels=wrong_labels(self.clean.labels, self.tree, noise, seed))

    @cached_property
    def _codes(self):
        return autoencode(self.clean.inputs)

    @cached_property
    def _name_vectors(self):
        names = [name.replace("_", " ") for name in self.tree.classes]
        return Encoder("sentence-transformers/all-MiniLM-L6-v2").embed_texts(names)

    def space(self, source, noise, seed):
        """Whatever is learnt from labels is learnt from the noisy ones."""
        task, hierarchy = self.task(noise, seed), LabelSpace.from_hierarchy(self.tree)
        if source == "confusion":
            folds = KFold(5, shuffle=True, random_state=0)
            predicted = cross_val_predict(ComplementNB(), task.inputs, task.labels, cv=folds)
            return LabelSpace.from_confusion(confusion_matrix(task.labels, predicted, labels=range(task.n_classes)))
        if source == "class names":
            return LabelSpace.from_embeddings(self._name_vectors)
        if source == "autoencoder":
            return LatentSpace(self._codes, task.labels).space
        return {"hierarchy": hierarchy, "constant": hierarchy.constant(), "shuffled": hierarchy.shuffled(seed)}[source]


def wrong_labels(labels, tree, noise, seed):
    """`noise` is "inside groups" or "uniform". Inside groups, a class without siblings keeps its labels."""
    parents = np.array([tree.parents[name] for name in tree.classes])
    wrong = (parents[:, None] == parents) | (noise == "uniform")
    np.fill_diagonal(wrong, wrong.sum(1) == 1)
    transition = (1 - NOISE_RATE) * np.eye(len(wrong)) + NOISE_RATE * wrong / wrong.sum(1, keepdims=True)
    # Not the seed that draws the validation rows.
    return corrupt(labels, seed=seed + 100, classes=np.arange(len(wrong)), transition=transition)


def text(name, optimizer, hide_test):
    """A linear model on TF-IDF words and word pairs."""
    loaded, tree = load_task(name), Hierarchy(data_folder() / name / "hierarchy.csv")
    index = pd.Index(tree.classes).get_indexer
    train = loaded.train["text"].to_numpy(), index(loaded.given)
    texts, labels, test_texts, test_labels = (
        _hold_out(*train) if hide_test else (*train, loaded.test["text"], index(loaded.test_labels))
    )
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, dtype=np.float32).fit(texts)
    # TF-IDF values are small beside the bias's input of 1, and under SGD no one rate would suit both.
    scale, rate = {"adamw": (1, 0.05), "sgd": (8, 8)}[optimizer]
    inputs, test_inputs = (scale * words.transform(some) for some in (texts, test_texts))
    task = Task(inputs, labels, test_inputs, test_labels, len(tree.classes))
    return Grouped(task, tree, Plan(Recipe(optimizer=optimizer, batch_size=256), epochs=12), rate)


def fashion(hide_test):
    """12,000 training images, at half their resolution."""
    full = load_mnist(data_folder() / "fashion_mnist")
    train, test = (
        pixels.reshape(-1, 14, 2, 14, 2).mean((2, 4)).reshape(-1, 196)
        for pixels in (full.inputs[:12_000], full.test_inputs)
    )
    return _network((train, full.labels[:12_000]), (test, full.test_labels), FASHION_GROUPS, hide_test)


def letter(hide_test):
    """The groups are five clusters of the letters' mean features."""
    loaded = load_task("letter")
    index = pd.Index(np.unique(loaded.given)).get_indexer
    centres = pd.DataFrame(StandardScaler().fit_transform(loaded.train)).groupby(loaded.given).mean()
    train, test = (loaded.train.to_numpy(), index(loaded.given)), (loaded.test.to_numpy(), index(loaded.test_labels))
    return _network(train, test, AgglomerativeClustering(5).fit_predict(centres), hide_test)


def gaussians(n_classes, group_size, n_rows, n_seeds, hide_test):
    """Each class is a Gaussian, whose centre lies near its group's."""
    random, groups = np.random.default_rng(0), np.arange(n_classes) // group_size
    width = 4 + round(8 * np.log(n_classes))  # so that few classes overlap too
    centres = random.normal(0, 0.6, (groups[-1] + 1, width))[groups] + random.normal(0, 0.55, (n_classes, width))
    drawn = random.integers(n_classes, size=n_rows), random.integers(n_classes, size=3000)
    train, test = ((random.normal(centres[labels]), labels) for labels in drawn)
    return replace(_network(train, test, groups, hide_test), n_seeds=n_seeds)


def _network(train, test, groups, hide_test):
    """One hidden layer, on standardised inputs."""
    inputs, labels, test_inputs, test_labels = _hold_out(*train) if hide_test else (*train, *test)
    scaler = StandardScaler().fit(inputs)
    inputs, test_inputs = (scaler.transform(some).astype(np.float32) for some in (inputs, test_inputs))
    tree = Hierarchy({index: f"group {group}" for index, group in enumerate(groups)})
    task = Task(inputs, labels, test_inputs, test_labels, len(groups))
    return Grouped(task, tree, Plan(Recipe((128,), "adamw", 128), epochs=15), 0.005)


def _hold_out(inputs, labels):
    """A quarter of the training rows take the place of the test rows."""
    kept, held_out = next(KFold(4, shuffle=True, random_state=0).split(labels))
    return inputs[kept], labels[kept], inputs[held_out], labels[held_out]


DATA = {
    "clinc150": partial(text, "clinc150", "adamw"),
    "trec_fine": partial(text, "trec_fine", "adamw"),
    "clinc150-sgd": partial(text, "clinc150", "sgd"),
    "trec_fine-sgd": partial(text, "trec_fine", "sgd"),
    "fashion_mnist": fashion,
    "letter": letter,
    "3-classes": partial(gaussians, 3, 2, 3000, 5),
    "1000-classes": partial(gaussians, 1000, 20, 20_000, 3),
}
