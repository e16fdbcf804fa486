"""The pilot that chose the learning rates of `raoloss reproduce mnist`. It sees no test image.

Each model trains on the first 50,000 training images. Its score is its mean accuracy over the last five epochs on the
other 10,000, whose labels are as noisy as the training labels.
"""

import numpy as np
import torch

from benchmarks.shared.tasks import data_folder
from raoloss.reproduce.mnist_files import load_mnist
from raoloss.reproduce.outcome import LOSSES

RATES = {0.4: (0.05, 0.15, 0.45), 0.0: (0.15, 0.45)}
TRAINING_ROWS, EPOCHS, SCORED_EPOCHS = 50_000, 40, 5


def activations(rows, weights, biases):
    layers = [rows]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        layers.append(torch.addmm(bias, layers[-1], weight).relu_())
    return layers, torch.addmm(biases[-1], layers[-1], weights[-1])


def score(images, labels, kernel, rate, redrawn_share):
    torch.manual_seed(0)
    linears = [torch.nn.Linear(*widths) for widths in ((784, 300), (300, 100), (100, 10))]
    weights = [linear.weight.detach().T.contiguous() for linear in linears]
    biases = [linear.bias.detach() for linear in linears]
    scores = []
    for epoch in range(EPOCHS):
        noisy = torch.where(torch.rand(len(labels)) < redrawn_share, torch.randint(10, labels.shape), labels)
        for rows in torch.randperm(TRAINING_ROWS).split(64):
            layers, logits = activations(images[rows], weights, biases)
            step = kernel.gradient(logits, noisy[rows]) * (rate / len(rows))
            for layer in (2, 1, 0):
                below = (step @ weights[layer].T) * layers[layer].sign() if layer else None
                weights[layer].addmm_(layers[layer].T, step, alpha=-1)
                biases[layer].sub_(step.sum(0))
                step = below
        if epoch >= EPOCHS - SCORED_EPOCHS:
            predicted = activations(images[TRAINING_ROWS:], weights, biases)[1].argmax(1)
            scores.append((predicted == noisy[TRAINING_ROWS:]).float().mean())
    return 100 * np.mean(scores)


if __name__ == "__main__":
    torch.set_float32_matmul_precision("medium")  # twice as fast, and exact enough to rank rates
    torch.set_flush_denormal(True)
    task = load_mnist(data_folder() / "mnist")
    images, labels = torch.from_numpy(task.inputs), torch.from_numpy(task.labels)
    for share, rates in RATES.items():
        for name, kernel in LOSSES.items():
            scores = {rate: round(float(score(images, labels, kernel, rate, share)), 2) for rate in rates}
            print(f"{share:.0%} redrawn, {name}: {scores}", flush=True)
