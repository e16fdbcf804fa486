"""`SelfCorrectingLoss` against cross entropy with the same options, in loops that have done it harm.

python -m benchmarks recipes [--recipes NAME...] [--seeds N]
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from sklearn.metrics import roc_auc_score

import raoloss
from benchmarks.own_loop._methods import METHODS, audit_scores, without_rows
from benchmarks.own_loop._tasks import LoopTask, load_loop_task, perceptron, standardised
from benchmarks.shared.tasks import CONDITIONS, load_task
from raoloss.noise import corrupt


@dataclass(frozen=True)
class Recipe:
    data: str
    noise: str = "clean"
    rows: int = 4000
    hidden: tuple = (192, 192)
    rate: float = 0.002
    epochs: int = 30
    batch: int = 128
    balance: str = ""
    n_rows: int | None = None
    repeats: int = 1
    classless: int = 0
    """So many of the classes become rows of no class, with random labels."""
    merged: int = 0
    """The classes are merged into so many, which a young network cannot tell apart."""
    stops_early: bool = False
    peers: tuple = ()
    """Methods to run beside cross entropy. They take no weights."""


RECIPES = {
    "weights": Recipe("page_blocks", balance="weights"),
    "sampler": Recipe("page_blocks", balance="sampler"),
    "logit adjustment": Recipe("page_blocks", balance="adjustment"),
    "2% positives, weights": Recipe("rare", hidden=(32,), balance="weights"),
    "500 rows": Recipe("mnist", "uniform40", rows=500, epochs=60, batch=64),
    "500 rows of 50,000": Recipe("mnist", "uniform40", rows=500, epochs=60, batch=64, n_rows=50_000),
    "early stopping": Recipe("mnist", "pair30", stops_early=True),
    "each row three times": Recipe("mnist", repeats=3, peers=("smoothing 0.3",)),
    "rows of no class": Recipe("letter", classless=3),
    "linear": Recipe("letter", rows=8000, hidden=(), rate=0.01),
    "two hard classes": Recipe("letter", hidden=(64, 64), merged=2),
    "149 rows": Recipe("glass", epochs=60, batch=32, peers=("smoothing 0.3",)),
    "three epochs": Recipe("mnist", "uniform40", epochs=3, batch=32),
    "wide, binary columns": Recipe(
        "motifs", "uniform40", rows=2000, hidden=(512, 512), rate=0.001, epochs=20, peers=("ELR 3", "ELR 6", "ELR 9")
    ),
}


@cache
def clean_table(name):
    if name == "rare":
        rng = np.random.default_rng(0)
        labels = (rng.random(24_000) < 0.02).astype(int)
        inputs = rng.standard_normal((24_000, 10)) + 1.6 * np.outer(labels, np.arange(10) < 2)
        return LoopTask.clean(inputs[:4000], labels[:4000], inputs[4000:], labels[4000:], 0)
    if name == "motifs":  # 60 letters of 4 in 180 columns; two of the three classes prefer some letters in the middle
        rng = np.random.default_rng(0)
        labels, preferences = rng.choice(3, 4000, p=[0.25, 0.25, 0.5]), np.zeros((3, 60, 4))
        preferences[:2, 26:34] = 1.6 * rng.standard_normal((2, 8, 4))
        letters = (preferences[labels] + rng.gumbel(size=(4000, 60, 4))).argmax(2)
        train, test = standardised(*np.split(np.eye(4, 3)[letters].reshape(4000, -1), 2))
        return LoopTask.clean(train, labels[:2000], test, labels[2000:], 0)
    table = load_task(name)
    index, inputs = pd.Index(np.unique(table.given)).get_indexer, standardised(table.train, table.test)
    return LoopTask.clean(inputs[0], index(table.given), inputs[1], index(table.test_labels), 0)


def load(recipe, seed):
    if recipe.data not in ("mnist", "letter"):
        (kind, rate), task = CONDITIONS[recipe.noise], clean_table(recipe.data)
        return replace(task, given=corrupt(task.true, rate, kind, seed))
    task = load_loop_task(recipe.data, recipe.noise, seed)
    if recipe.merged:
        true, test_labels = (some * recipe.merged // task.n_classes for some in (task.true, task.test_labels))
        return replace(task, given=true, true=true, test_labels=test_labels)
    kept = task.n_classes - recipe.classless
    return replace(task, given=torch.where(task.true < kept, task.given, torch.randint(kept, task.true.shape)))


def calibration_error(probabilities, labels):
    confidence, predicted = probabilities.max(1)
    return (15 * confidence).long().bincount(confidence - (predicted == labels).float()).abs().sum().item() / len(
        labels
    )


def train(recipe, method, seed):
    torch.manual_seed(seed)
    task = load(recipe, seed)
    inputs, labels, n_classes = task.inputs[: recipe.rows], task.given[: recipe.rows], int(task.given.max()) + 1
    shares = labels.bincount() / len(labels)
    weight = 1 / (n_classes * shares) if recipe.balance == "weights" else None
    adjustment = shares.log() * (recipe.balance == "adjustment")
    if method == "self-correcting":
        criterion = raoloss.SelfCorrectingLoss(recipe.n_rows or len(labels), n_classes, weight=weight)
    elif method == "cross entropy":
        criterion = without_rows(torch.nn.CrossEntropyLoss(weight))
    else:
        criterion = METHODS[method](len(labels), n_classes)
    network = perceptron(inputs.shape[1], *recipe.hidden, n_classes)
    optimizer, history = torch.optim.Adam(network.parameters(), recipe.rate, fused=True), []
    for epoch in range(recipe.epochs):
        order = torch.randperm(len(labels))[: len(labels) // recipe.repeats].repeat_interleave(recipe.repeats)
        if recipe.balance == "sampler":
            order = torch.multinomial(1 / shares[labels], len(labels), replacement=True)
        for rows in order.split(recipe.batch):
            views = inputs[rows] + (recipe.repeats > 1) * 0.3 * torch.randn_like(inputs[rows])
            optimizer.zero_grad()
            criterion(network(views) + adjustment, labels[rows], rows).backward()
            optimizer.step()
        with torch.no_grad():
            if recipe.stops_early:
                validation = criterion(network(task.inputs[-2000:]), task.given[-2000:], None).item()
                history.append((validation, network(task.test_inputs)))
            elif epoch >= recipe.epochs - 3:
                history.append((0, network(task.test_inputs)))
    kept = [min(history, key=lambda one: one[0])] if recipe.stops_early else history
    scores = pd.DataFrame(score(logits, task.test_labels, criterion) for _, logits in kept).mean().to_dict()
    if recipe.stops_early:
        scores["at the last epoch"] = score(history[-1][1], task.test_labels, criterion)["accuracy"]
    return scores | audit_scores(criterion, (task.given != task.true).numpy()[: recipe.rows])


def score(logits, labels, criterion):
    has_class, right = labels < logits.shape[1], (logits.argmax(1) == labels).float()
    probabilities = getattr(criterion, "probabilities", lambda logits: F.softmax(logits, 1))(logits)
    scores = {
        "accuracy": right[has_class].mean().item(),
        "balanced": (labels.bincount(right) / labels.bincount())[: logits.shape[1]].nanmean().item(),
        "calibration error": calibration_error(probabilities[has_class], labels[has_class]),
        "AUROC": np.nan if has_class.all() else roc_auc_score(has_class, logits.softmax(1).amax(1)),
    }
    return {name: 100 * value for name, value in scores.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)
    table = pd.DataFrame(
        {"recipe": name, "loss": loss, **train(RECIPES[name], loss, seed)}
        for name in arguments.recipes
        for loss in ("self-correcting", "cross entropy", *RECIPES[name].peers)
        for seed in range(arguments.seeds)
    )
    print(table.groupby(["recipe", "loss"], sort=False).mean().round(2).to_string(na_rep=""))


if __name__ == "__main__":
    main()
