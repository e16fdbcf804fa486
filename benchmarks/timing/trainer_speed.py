"""The stacked trainer against an ordinary DataLoader loop, on the Fisher–Rao paper's synthetic setting.

python -m benchmarks trainer-speed
"""

import statistics
import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import raoloss
from raoloss.training import Member, Recipe, StackTrainer

WIDTHS, ROWS, BATCH = (100, 80, 40, 20, 10), 8000, 20
LOSSES = ["mse", "cross-entropy", "fisher-rao", "hellinger"]


def seconds(epoch):
    start = time.perf_counter()
    epoch()
    return time.perf_counter() - start


def main():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((ROWS, WIDTHS[0]), np.float32), rng.integers(WIDTHS[-1], size=ROWS)
    members = [Member(raoloss.get_loss(name).kernel, 0.02, y, seed) for name in LOSSES for seed in range(12)]
    stack = StackTrainer(X, WIDTHS[-1], members, Recipe(WIDTHS[1:-1], "sgd", BATCH))

    model = nn.Sequential(*[part for pair in pairwise(WIDTHS) for part in (nn.Linear(*pair), nn.ReLU())][:-1])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
    loader = DataLoader(TensorDataset(torch.tensor(X), torch.tensor(y)), BATCH, shuffle=True)

    def loop():  # with torch's own cross entropy, the cheapest loss that it could have
        for rows, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(rows), labels).backward()
            optimizer.step()

    rounds = [(seconds(loop), seconds(stack.run_epoch) / len(members)) for _ in range(7)]
    alone, stacked = (statistics.median(times) for times in zip(*rounds, strict=True))
    print(f"{torch.get_num_threads()} threads; one epoch of one model")
    print(
        f"DataLoader loop {alone * 1e3:.0f} ms, stack of 48 {stacked * 1e3:.1f} ms: {alone / stacked:.1f} times as fast"
    )


if __name__ == "__main__":
    main()
