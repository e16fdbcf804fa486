"""Train the runs of one seed side by side, and measure them after every epoch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.compare.design import Plan, Run, Score, Task, validation_split
from raoloss.compare.store import Results
from raoloss.training import Inputs, Member, StackTrainer

_TRAINING_ROWS_SCORED = 2000


def train_stack(task: Task, runs: Sequence[Run], plan: Plan, scores: Mapping[str, Score]) -> list[Results]:
    """Each run's history: its measures, with an entry for each epoch."""
    seed = runs[0].seed
    validation, training = validation_split(len(task.labels), plan.validation_share, seed)
    watched = training[:_TRAINING_ROWS_SCORED]

    labels = _noisy_labels(task, runs, epoch=0)
    validation_labels = labels[:, validation]
    members = [
        Member(run.kernel, run.learning_rate, given[training], seed=seed, weight_decay=plan.weight_decay)
        for run, given in zip(runs, labels, strict=True)
    ]
    trainer = StackTrainer(task.inputs[training], task.n_classes, members, replace(plan.recipe, order_seed=seed))

    history = []
    for epoch in range(plan.epochs):
        if epoch and any(run.noise.redrawn for run in runs):
            labels = _noisy_labels(task, runs, epoch)
            trainer.relabel(labels[:, training])
        trainer.run_epoch()
        predicted = _predict(trainer, task.test_inputs)
        measures = {
            "epoch": epoch + 1,
            "train_accuracy": _accuracy(trainer, task.inputs[watched], labels[:, watched]),
            "validation_accuracy": _accuracy(trainer, task.inputs[validation], validation_labels),
            "accuracy": (predicted == task.test_labels).mean(1),
            **{name: [score(task.test_labels, row) for row in predicted] for name, score in scores.items()},
        }
        history.append(pd.DataFrame(measures))
    # Each epoch's frame has a row for each run, so its index is the run's number.
    return [rows.to_dict("list") for _, rows in pd.concat(history).groupby(level=0)]


def _noisy_labels(task: Task, runs: Sequence[Run], epoch: int) -> np.ndarray:
    drawn = {noise: noise.apply(task, runs[0].seed, epoch) for noise in {run.noise for run in runs}}
    return np.stack([drawn[run.noise] for run in runs])


def _predict(trainer: StackTrainer, inputs: Inputs) -> np.ndarray:
    return np.hstack([logits.max(1).indices.cpu().numpy() for logits in trainer.network.chunked_logits(inputs)])


def _accuracy(trainer: StackTrainer, inputs: Inputs, labels: np.ndarray) -> np.ndarray:
    if not labels.size:
        return np.full(len(labels), np.nan)
    return (_predict(trainer, inputs) == labels).mean(1)
