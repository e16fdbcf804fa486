"""Fine-tune a text encoder's last layers with `SelfCorrectingLoss`.

As with every learner, a row is scored only by a model that has not seen it, so a memorised label hides no error. To
make that affordable, the frozen layers run once, and folds are merged. The predictor is one more model, of all rows.
"""

import copy
from functools import partial

import numpy as np
import torch
from torch import Tensor

from raoloss.classifier.fine_tuned import FineTuned
from raoloss.classifier.problem import Candidate, Learner, Problem
from raoloss.correction.loss import SelfCorrectingLoss
from raoloss.errors import InputError
from raoloss.features.matrices import Features
from raoloss.features.top_layers import TopLayers, by_length, frozen_states

_DEPTH, _MERGED_FOLDS = 3, 3
_EPOCHS, _FEWEST_STEPS, _BATCH_SIZE = 3, 100, 16
_RATE, _HEAD_RATE = 3e-4, 1e-2
_MOST_CHARACTERS, _CHARACTERS_READ = 16_000_000, 1_000  # the states take about 200 bytes a character


def fine_tuners(features: Features) -> list[Learner]:
    """One for each column of prose."""
    if not features.prose:
        raise InputError(
            "Fine-tuning needs a column of text that goes through an encoder, and none does here. A fit without it "
            "says why prose got none; or name an encoder. Images are not fine-tuned."
        )
    for _, texts in features.prose:
        if (size := sum(min(len(text), _CHARACTERS_READ) for text in texts)) > _MOST_CHARACTERS:
            most = len(texts) * _MOST_CHARACTERS // size
            raise InputError(f"Fine-tuning holds all texts in memory, and takes at most {most:,} of this length.")
    return [partial(_fine_tune, column) for column in range(len(features.prose))]


def _fine_tune(column: int, problem: Problem) -> Candidate:
    encoder, texts = problem.features.prose[column]
    start = TopLayers(encoder.text_network(), _DEPTH, problem.n_classes)
    states = frozen_states(encoder.text_network(), _DEPTH, texts)
    pooled = torch.stack(by_length(start.mean_token, [states[row] for row in problem.trained[:2_000]]))
    start.centre[:] = pooled.mean(0)
    start.spread[:] = (pooled - start.centre).norm(dim=1).mean() + 1e-6

    out_of_fold = np.empty((len(texts), problem.n_classes), np.float32)
    for folds in np.array_split(np.arange(len(problem.folds)), min(_MERGED_FOLDS, len(problem.folds))):
        model = copy.deepcopy(start)
        _train(model, states, np.flatnonzero(problem.folds.training[folds].all(0) & (problem.weights > 0)), problem)
        scored = np.flatnonzero(np.isin(problem.folds.of_row, folds))
        logits = by_length(model, [states[row] for row in scored])
        out_of_fold[scored] = torch.stack(logits).log_softmax(1).cpu().numpy()
    _train(start, states, problem.trained, problem)
    predictor = FineTuned(column, _DEPTH, start.arrays())
    return Candidate("fine-tuned encoder", "fine-tuned", "self-correcting", predictor, out_of_fold, corrected=True)


@torch.enable_grad()
def _train(model: TopLayers, states: list[Tensor], rows: np.ndarray, problem: Problem) -> None:
    if not len(rows):  # a splitter's folds may have no training row in common
        return
    batches = _batches(np.array([len(states[row]) for row in rows]), np.random.default_rng(problem.seed))
    groups = [{"params": model.layers.parameters(), "lr": _RATE}, {"params": model.head.parameters(), "lr": _HEAD_RATE}]
    optimizer, n_steps = torch.optim.AdamW(groups, fused=True), len(batches)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / 0.1, (n_steps - step) / 0.9) / n_steps
    )
    criterion, device = SelfCorrectingLoss(len(rows), problem.n_classes, reduction="none"), model.centre.device
    labels = torch.tensor(problem.labels[rows], dtype=torch.long, device=device)
    weights = torch.tensor(problem.weights[rows], dtype=torch.float32, device=device)
    for batch in batches:
        losses = criterion(model([states[row] for row in rows[batch]]), labels[batch], torch.from_numpy(batch))
        (losses * weights[batch]).mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()


def _batches(lengths: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
    """Those of all epochs. Each has texts of roughly one length, which halves the padding."""
    batches: list[np.ndarray] = []
    per_epoch = max(1, len(lengths) // _BATCH_SIZE)
    while len(batches) < max(_EPOCHS * per_epoch, _FEWEST_STEPS):
        epoch = np.array_split(np.argsort(np.log(lengths) + rng.normal(0, 0.15, len(lengths))), per_epoch)
        batches += [epoch[index] for index in rng.permutation(per_epoch)]
    return batches
