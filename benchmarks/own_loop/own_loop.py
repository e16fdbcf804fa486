"""`SelfCorrectingLoss` against other losses on small networks, with no early stopping.

python -m benchmarks own-loop {peers,space} [--methods NAME...] [--seeds N...] [--results FILE]
"""

import argparse
from pathlib import Path

import numpy as np
import torch

import raoloss
from benchmarks.own_loop._methods import METHODS, audit_scores
from benchmarks.own_loop._tasks import TASKS, domains, load_loop_task, perceptron
from benchmarks.shared.tasks import resumed


def with_domains(n_rows, n_classes, shuffled=False):
    space = raoloss.LabelSpace.from_hierarchy(domains())
    return raoloss.SelfCorrectingLoss(n_rows, n_classes, space.shuffled() if shuffled else space)


SPACES = {"with the domains": with_domains, "with shuffled domains": lambda *sizes: with_domains(*sizes, True)}
STUDIES = {"peers": (METHODS, TASKS), "space": (["self-correcting", *SPACES], [("clinc150", "domain40")])}


def train(method, task, seed):
    """The test accuracy over the last three epochs, and what the criterion's audit found."""
    data = load_loop_task(*task.split(), seed)
    torch.manual_seed(seed)
    network = perceptron(data.inputs.shape[1], 192, 192, data.n_classes)
    optimizer = torch.optim.Adam(network.parameters(), 0.002, fused=True)
    criterion, accuracies = (METHODS | SPACES)[method](len(data.given), data.n_classes), []
    for epoch in range(data.epochs):
        for rows in torch.randperm(len(data.given)).split(128):
            optimizer.zero_grad()
            criterion(network(data.inputs[rows]), data.given[rows], rows).backward()
            optimizer.step()
        if epoch >= data.epochs - 3:
            accuracies.append((network(data.test_inputs).argmax(1) == data.test_labels).double().mean().item())
    yield {"accuracy": 100 * np.mean(accuracies)} | audit_scores(criterion, (data.given != data.true).numpy())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--results", type=Path, default=Path("results/own-loop.csv"), help="finished runs are kept")
    arguments = parser.parse_args()
    torch.set_flush_denormal(True)  # a network that has memorised is otherwise several times as slow
    methods, tasks = STUDIES[arguments.study]
    runs = [
        {"method": method, "task": " ".join(task), "seed": seed}
        for seed in arguments.seeds
        for method in arguments.methods or methods
        for task in tasks
    ]
    table = resumed(arguments.results, runs, train)
    for _, some in table.groupby(table["task"].str.endswith("clean")):
        means = some.pivot_table("accuracy", "task", "method", sort=False, margins=True, margins_name="mean")
        print(means.join(some.filter(["task", "F1", "flagged"]).groupby("task").mean()).round(2).to_string(), "\n")


if __name__ == "__main__":
    main()
