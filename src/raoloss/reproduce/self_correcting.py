"""The Fisher–Rao paper's network with `SelfCorrectingLoss`, which keeps state and so trains in an ordinary loop."""

from itertools import pairwise

import pandas as pd
import torch
from torch import nn

from raoloss.compare import Noise, Plan, Task
from raoloss.compare.design import validation_split
from raoloss.compare.stack import TRAINING_ROWS_SCORED
from raoloss.compare.store import Results, RunStore
from raoloss.correction.loss import SelfCorrectingLoss

NAME = "Self-correcting"


def perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def self_correcting_curve(
    task: Task, noise: Noise, plan: Plan, learning_rate: float, seed: int, store: RunStore
) -> pd.DataFrame:
    """One run of plain SGD, with the labels, the validation rows and the columns that `train_runs` would give it."""
    run = {"loss": NAME, "noise": noise.title, "noise_rate": noise.rate, "learning_rate": learning_rate, "seed": seed}
    return pd.DataFrame({**run, **store.load_or_run(run, lambda: _train(task, noise, plan, learning_rate, seed))})


def _train(task: Task, noise: Noise, plan: Plan, learning_rate: float, seed: int) -> Results:
    validation, training = validation_split(len(task.labels), plan.validation_share, seed)
    watched = training[:TRAINING_ROWS_SCORED]
    inputs, labels = torch.tensor(task.inputs), torch.tensor(noise.apply(task, seed))
    scored = {
        "train_accuracy": (inputs[watched], labels[watched]),
        "validation_accuracy": (inputs[validation], labels[validation]),
        "accuracy": (torch.tensor(task.test_inputs), torch.tensor(task.test_labels)),
    }
    inputs, labels, history = inputs[training], labels[training], []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = perceptron(inputs.shape[1], *plan.recipe.hidden, task.n_classes)
        optimizer = torch.optim.SGD(network.parameters(), learning_rate)
        criterion = SelfCorrectingLoss(len(labels), task.n_classes)
        for epoch in range(plan.epochs):
            for rows in torch.randperm(len(labels)).split(plan.recipe.batch_size):
                optimizer.zero_grad()
                criterion(network(inputs[rows]), labels[rows], rows).backward()
                optimizer.step()
            with torch.no_grad():
                hits = {name: network(some).argmax(1) == theirs for name, (some, theirs) in scored.items()}
            history.append({"epoch": epoch + 1} | {name: hit.double().mean().item() for name, hit in hits.items()})
    return pd.DataFrame(history).to_dict("list")
