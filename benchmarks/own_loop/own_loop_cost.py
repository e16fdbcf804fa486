"""What `SelfCorrectingLoss` adds to a training step, in CPU seconds of one thread, and the size of its memory.

python -m benchmarks own-loop-cost
"""

import statistics
import time

import torch

import raoloss
from benchmarks.own_loop._methods import METHODS
from benchmarks.own_loop.own_loop import convolutional_network

N_ROWS, BATCH = 20_000, 128


def step_times(n_batches=200):
    """The time of each step with either criterion. They take turns."""
    network, images = convolutional_network(), torch.randn(BATCH, 3, 32, 32)
    optimizer, labels = torch.optim.Adam(network.parameters(), fused=True), torch.randint(10, (N_ROWS,))
    criteria = {name: METHODS[name](N_ROWS, 10) for name in ("cross entropy", "self-correcting")}
    times = {name: [] for name in criteria}
    for _ in range(n_batches):
        rows = torch.randperm(N_ROWS)[:BATCH]
        for name, criterion in criteria.items():
            start = time.process_time()
            optimizer.zero_grad()
            criterion(network(images), labels[rows], rows).backward()
            optimizer.step()
            times[name].append(time.process_time() - start)
    return times


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    plain, ours = step_times().values()
    added = statistics.median(one / other - 1 for one, other in zip(ours, plain, strict=True))
    print(f"A step takes {1e3 * statistics.median(plain):.1f} ms with cross entropy. The criterion adds {added:.1%}.")
    for size in [(50_000, 10), (50_000, 100), (1_300_000, 1000)]:
        print(size, f"{raoloss.SelfCorrectingLoss(*size).get_extra_state().nbytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
