"""The tasks of `own_loop.py`: inputs for a small network, with clean labels and with wrong ones that stay fixed."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from benchmarks.label_spaces._tasks import wrong_labels
from benchmarks.shared.tasks import CONDITIONS, data_folder, load_task
from raoloss.features.pretrained import Encoder
from raoloss.labelspace import Hierarchy
from raoloss.noise import corrupt
from raoloss.reproduce.mnist_files import load_mnist

ROWS = 8000
CIFAR_LABELS = {"clean": "true_label", "first": "label", "worst": "label_worst"}
TASKS = [
    *((name, noise) for name in ("mnist", "fashion_mnist", "letter") for noise in CONDITIONS),
    *(("clinc150", noise) for noise in ("clean", "domain40")),
    *(("cifar10n", noise) for noise in CIFAR_LABELS),
]


@dataclass(frozen=True)
class LoopTask:
    """`true`, and the test rows, are for scoring only."""

    inputs: torch.Tensor
    given: torch.Tensor
    true: torch.Tensor
    test_inputs: torch.Tensor
    test_labels: torch.Tensor
    epochs: int

    @classmethod
    def clean(cls, inputs, labels, test_inputs, test_labels, epochs):
        inputs, test_inputs = (torch.tensor(some, dtype=torch.float32) for some in (inputs, test_inputs))
        labels, test_labels = (torch.tensor(some, dtype=torch.int64) for some in (labels, test_labels))
        return cls(inputs, labels, labels, test_inputs, test_labels, epochs)

    @property
    def n_classes(self):
        return int(self.true.max()) + 1


def load_loop_task(name, noise, seed):
    task = _clean_task(name)
    if name == "cifar10n":
        given = cifar_part("train_0")[CIFAR_LABELS[noise]][:ROWS]
    elif noise == "domain40":
        given = wrong_labels(task.true.numpy(), domains(), "inside groups", seed)
    else:
        kind, rate = CONDITIONS[noise]
        given = corrupt(task.true.numpy(), rate, kind, seed)
    return replace(task, given=torch.tensor(given, dtype=torch.int64))


def perceptron(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


def domains():
    return Hierarchy(data_folder() / "clinc150" / "hierarchy.csv")


@cache
def cifar_part(name):
    return dict(np.load(data_folder() / "cifar10n" / f"{name}.npz"))


@cache
def _clean_task(name):
    if name == "cifar10n":
        train, test = cifar_part("train_0"), cifar_part("test")
        inputs = standardised(_embed_images(train["images"][:ROWS]), _embed_images(test["images"]))
        return LoopTask.clean(inputs[0], train["true_label"][:ROWS], inputs[1], test["label"], 30)
    if name == "clinc150":
        table, index = load_task(name), pd.Index(domains().classes).get_indexer
        embed = Encoder("sentence-transformers/all-MiniLM-L6-v2").embed_texts
        inputs = standardised(embed(table.train["text"]), embed(table.test["text"]))
        return LoopTask.clean(inputs[0], index(table.given), inputs[1], index(table.test_labels), 30)
    if name == "letter":
        table = load_task(name)
        index = pd.Index(np.unique(table.given)).get_indexer
        inputs = standardised(table.train[:ROWS], table.test)
        return LoopTask.clean(inputs[0], index(table.given[:ROWS]), inputs[1], index(table.test_labels), 50)
    images = load_mnist(data_folder() / name)
    project = PCA(50, random_state=0).fit(images.inputs[:ROWS]).transform
    return LoopTask.clean(
        project(images.inputs[:ROWS]), images.labels[:ROWS], project(images.test_inputs), images.test_labels, 50
    )


def standardised(train, test):
    scaler = StandardScaler().fit(train)
    return scaler.transform(train), scaler.transform(test)


def _embed_images(images):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{row}.png") for row in range(len(images))]
        for path, pixels in zip(paths, images, strict=True):
            Image.fromarray(pixels).save(path)
        return Encoder("facebook/dinov2-small").embed_images(paths)
