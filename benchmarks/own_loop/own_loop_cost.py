"""What `SelfCorrectingLoss` adds to a training step, in CPU seconds of one thread, and the size of its memory.

python -m benchmarks own-loop-cost
"""

import time

import torch

import raoloss
from benchmarks.own_loop._methods import METHODS
from benchmarks.own_loop.own_loop import convolutional_network

N_ROWS, BATCH = 20_000, 128


def step(network, optimizer, criterion, images, labels, rows):
    """The time of a whole step, and of the criterion's passes in it, where the network has emptied the caches."""
    start = time.process_time()
    optimizer.zero_grad()
    output = network(images[: len(rows)])
    logits = output.detach().requires_grad_()
    entered = time.process_time()
    criterion(logits, labels, rows).backward()
    left = time.process_time()
    output.backward(logits.grad)
    optimizer.step()
    return time.process_time() - start, left - entered


def mean_times(n_rows, n_epochs):
    """For either criterion, over whole epochs, so that the fit which ends each one counts. They take turns."""
    network, images = convolutional_network(), torch.randn(BATCH, 3, 32, 32)
    optimizer, labels = torch.optim.Adam(network.parameters(), fused=True), torch.randint(10, (n_rows,))
    criteria = [METHODS[name](n_rows, 10) for name in ("cross entropy", "self-correcting")]
    batches = [rows for _ in range(n_epochs) for rows in torch.randperm(n_rows).split(BATCH)]
    times = [[step(network, optimizer, one, images, labels[rows], rows) for one in criteria] for rows in batches]
    return torch.tensor(times).mean(0).tolist()


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    # Once glibc has freed a block this large it keeps its memory. Otherwise page faults lengthen a step by up to half.
    torch.empty(8_000_000)
    mean_times(4 * BATCH, n_epochs=2)  # the first calls load libraries
    (whole, plain), (_, ours) = mean_times(N_ROWS, n_epochs=2)
    added = ours - plain
    print(f"A step takes {1e3 * whole:.1f} ms with cross entropy.", end=" ")
    print(f"The criterion adds {1e3 * added:.2f} ms, or {added / whole:.1%}.")
    for size in [(50_000, 10), (50_000, 100), (1_300_000, 1000)]:
        print(size, f"{raoloss.SelfCorrectingLoss(*size).get_extra_state().nbytes / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
