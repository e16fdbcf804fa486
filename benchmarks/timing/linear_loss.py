"""Time and peak memory of an output layer and its loss, forward and backward. It needs torch 2.13.

python -m benchmarks linear-loss [--rounds N]

Times are CPU seconds of one thread.
"""

import argparse
import statistics
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn import LinearCrossEntropyOptions

from benchmarks.timing.loss_speed import peak_bytes, seconds
from raoloss.functional import linear_loss

ROWS, FEATURES, CLASSES = 2048, 512, 50_000
PATHS = {
    "`F.linear`, then `F.cross_entropy`": lambda h, w, y: F.cross_entropy(F.linear(h, w), y),
    "`F.linear_cross_entropy`, its default chunks": partial(
        F.linear_cross_entropy, options=LinearCrossEntropyOptions()
    ),
    "`F.linear_cross_entropy`, 128 rows a chunk": partial(
        F.linear_cross_entropy, options=LinearCrossEntropyOptions(batch_chunk_size=128, chunking_method=None)
    ),
    "`linear_loss`": linear_loss,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    torch.manual_seed(0)
    torch.set_num_threads(1)
    hidden, target = torch.randn(ROWS, FEATURES, requires_grad=True), torch.randint(CLASSES, (ROWS,))
    weights = torch.empty(CLASSES, FEATURES).normal_(std=FEATURES**-0.5).requires_grad_()
    print(f"torch {torch.__version__}, one thread\n\n| path | peak memory | time |\n|---|---|---|")
    for name, path in PATHS.items():
        loss = partial(path, hidden)
        peak = peak_bytes(loss, weights, target, hidden) / 2**20
        taken = statistics.median(seconds(loss, weights, target, 1, hidden) for _ in range(rounds))
        print(f"| {name} | {peak:.0f} MiB | {taken:.1f} s |", flush=True)


if __name__ == "__main__":
    main()
