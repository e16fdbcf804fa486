"""`SelfCorrectingLoss` against other losses in an ordinary training loop, with no early stopping.

python -m benchmarks own-loop {peers,ablation,fisher-rao,space,mnist,convolutional} [--seeds N] [--cache DIR]
"""

import argparse
from itertools import product

import joblib
import numpy as np
import pandas as pd
import torch
from sklearn.metrics import f1_score
from torch import nn

from benchmarks.own_loop._methods import ABLATIONS, ELR, FISHER_RAO, FLAT, METHODS, OURS, SPACES
from benchmarks.own_loop._tasks import TASKS, domains, load_loop_task
from raoloss import LabelSpace, SelfCorrectingLoss
from raoloss.reproduce.self_correcting import perceptron

NOISY = [task for task in TASKS if task[1] != "clean"]
CLEAN = [task for task in TASKS if task[1] == "clean"]


def convolutional_network():
    def stage(inputs, outputs):
        return nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU()

    network = nn.Sequential(*stage(3, 16), *stage(16, 32), *stage(32, 64), nn.Flatten(), perceptron(1024, 128, 10))
    return network.to(memory_format=torch.channels_last)


def recipe(name, task):
    """The network, its optimiser and the batch size."""
    if name == "full mnist":
        network = perceptron(784, 300, 100, 10)
        return network, torch.optim.SGD(network.parameters(), 0.1), 64
    width = task.inputs.shape[1]
    network = convolutional_network() if name == "cifar10n pixels" else perceptron(width, 192, 192, task.n_classes)
    return network, torch.optim.Adam(network.parameters(), 0.002, fused=True), 128


def train(method, name, noise, seed, every_epoch=False):
    """The test predictions of the last three epochs, or of every one, and what the criterion's audit found."""
    task = load_loop_task(name, noise, seed)
    torch.manual_seed(seed)
    network, optimizer, batch_size = recipe(name, task)
    criterion, predictions = METHODS[method](len(task.given), task.n_classes), []
    for epoch in range(task.epochs):
        network.train()
        for rows in torch.randperm(len(task.given)).split(batch_size):
            optimizer.zero_grad()
            criterion(network(task.inputs[rows]), task.given[rows], rows).backward()
            optimizer.step()
        if every_epoch or epoch >= task.epochs - 3:
            with torch.no_grad():
                predictions.append(torch.cat([network.eval()(part).argmax(1) for part in task.test_inputs.split(256)]))
    found = {"predictions": torch.stack(predictions).numpy(), "labels": task.test_labels.numpy()}
    if isinstance(criterion, SelfCorrectingLoss):
        audit, wrong = criterion.audit(), (task.given != task.true).numpy()
        found["F1"] = f1_score(wrong, audit.flagged) if wrong.any() else np.nan
        found |= {"flagged": 100 * audit.flagged.mean(), "memorising since": audit.memorising_since}
    return found


def results(run, methods, tasks, seeds):
    rows = []
    for method, (name, noise), seed in product(methods, tasks, seeds):
        found = dict(run(method, name, noise, seed, every_epoch=name in ("clinc150", "cifar10n pixels", "full mnist")))
        predictions, labels = found.pop("predictions"), found.pop("labels")
        accuracy = 100 * (predictions == labels).mean(1)
        found |= {"last three": accuracy[-3:].mean(), "last": accuracy[-1], "best": accuracy.max()}
        if name == "clinc150":
            apart = LabelSpace.from_hierarchy(domains()).similarity.numpy() == 0
            found["across domains"] = 100 * apart[predictions[-3:], labels].mean()
        rows.append({"method": method, "task": f"{name} {noise}", "seed": seed, **found})
    return pd.DataFrame(rows)


def by_task(table):
    means = table.pivot_table("last three", "task", "method", sort=False)
    if set(ELR) <= set(means):
        means["ELR, best for each"] = means[list(ELR)].max(axis=1)
    means.loc["mean"] = means.mean()
    means.loc["mean, worst seed"] = table.groupby(["method", "seed"])["last three"].mean().groupby("method").min()
    return means.round(2).to_string(na_rep="")


def peers(run, seeds):
    noisy = results(run, OURS | FLAT | ELR, NOISY, seeds)
    clean = results(run, [*OURS, "cross entropy", "smoothing 0.3"], CLEAN, seeds)
    audits = pd.concat([noisy, clean]).dropna(subset="flagged").groupby("task", sort=False)
    audits = audits.agg({"F1": ["mean", "min"], "flagged": "mean", "memorising since": "mean"})
    print(by_task(noisy), by_task(clean), audits.round(3).to_string(na_rep=""), sep="\n\n")


def ablation(run, seeds):
    print(by_task(results(run, OURS | ABLATIONS, NOISY, seeds)))


def fisher_rao(run, seeds):
    print(by_task(results(run, OURS | FISHER_RAO, NOISY, seeds)))


def space(run, seeds):
    one_task(FLAT | OURS | SPACES, ("clinc150", "domain40"))(run, seeds)
    print("\nWith no wrong labels, which is the most that correcting them could give:")
    one_task(OURS, ("clinc150", "clean"))(run, seeds)


def one_task(methods, task):
    def show(run, seeds):
        table = results(run, methods, [task], seeds).drop(columns=["task", "seed"])
        print(table.groupby("method", sort=False).agg(["mean", "min"]).round(2).to_string(na_rep=""))

    return show


STUDIES = {
    "peers": peers,
    "ablation": ablation,
    "fisher-rao": fisher_rao,
    "space": space,
    "mnist": one_task(OURS, ("full mnist", "uniform50")),
    "convolutional": one_task([*OURS, "cross entropy"], ("cifar10n pixels", "worst")),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cache", help="keeps each run's result; empty it when a method changes")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)  # a network that has memorised is otherwise several times as slow
    STUDIES[arguments.study](joblib.Memory(arguments.cache, verbose=0).cache(train), range(arguments.seeds))


if __name__ == "__main__":
    main()
