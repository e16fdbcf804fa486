"""Time and peak memory of an output layer and its loss, forward and backward. It needs Linux and torch 2.13.

python -m benchmarks linear-loss [--rounds N]
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from functools import partial

import torch
import torch.nn.functional as F
from torch.nn import LinearCrossEntropyOptions

from raoloss.functional import fisher_rao_loss, linear_loss

ROWS, FEATURES, CLASSES = 4096, 512, 50_000
PATHS = {
    "`F.linear`, then `F.cross_entropy`": lambda h, w, y: F.cross_entropy(F.linear(h, w), y),
    "`F.linear`, then `fisher_rao_loss`": lambda h, w, y: fisher_rao_loss(F.linear(h, w), y),
    "`F.linear_cross_entropy`, its default chunks": partial(
        F.linear_cross_entropy, options=LinearCrossEntropyOptions()
    ),
    "`F.linear_cross_entropy`, 128 rows a chunk": partial(
        F.linear_cross_entropy, options=LinearCrossEntropyOptions(batch_chunk_size=128, chunking_method=None)
    ),
    "`linear_loss`": linear_loss,
}


def seconds(path, hidden, weights, target):
    start = time.perf_counter()
    torch.autograd.grad(path(hidden, weights, target), [hidden, weights])
    return time.perf_counter() - start


def make_inputs():
    torch.manual_seed(0)
    weights = torch.empty(CLASSES, FEATURES).normal_(std=FEATURES**-0.5)
    return torch.randn(ROWS, FEATURES, requires_grad=True), weights.requires_grad_(), torch.randint(CLASSES, (ROWS,))


def peak_mebibytes(name):
    """How far one pass raises the process's peak resident memory. Call it in a fresh process."""
    inputs = make_inputs()
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    seconds(PATHS[name], *inputs)
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024  # Linux counts KiB


def peaks():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        return {name: pool.apply(peak_mebibytes, [name]) for name in PATHS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    memory = peaks()
    arguments = make_inputs()
    times = [{name: seconds(path, *arguments) for name, path in PATHS.items()} for _ in range(rounds)]
    print(
        f"torch {torch.__version__}, {torch.get_num_threads()} threads\n\n| path | peak memory | time |\n|---|---|---|"
    )
    for name, peak in memory.items():
        print(f"| {name} | {peak:.0f} MiB | {statistics.median(one[name] for one in times):.1f} s |")


if __name__ == "__main__":
    main()
