"""The time of `SelfCorrectingLoss`'s two passes beside cross entropy's, on one thread, and the size of its memory.

python -m benchmarks own-loop-cost
"""

import time

import torch
import torch.nn.functional as F

import raoloss

# The rows in all, the logits' shape, and the number of steps. The criterion's time includes its refits.
CASES = [(50_000, (128, 10), 2000), (1_300_000, (1024, 1000), 200), (None, (8, 21, 512, 512), 4)]


def seconds(loss, logits, *arguments):
    logits.grad = None
    start = time.process_time()
    loss(logits, *arguments).backward()
    return time.process_time() - start


def main():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    for n_rows, shape, n_steps in CASES:
        criterion, logits = raoloss.SelfCorrectingLoss(n_rows, shape[1]), torch.randn(shape, requires_grad=True)
        labels = torch.randint(shape[1], (n_rows,) if n_rows else shape[:1] + shape[2:])
        times = []
        for step in range(n_steps + 1):
            rows = n_rows and (step * shape[0] + torch.arange(shape[0])) % n_rows
            target = labels[rows] if n_rows else labels
            times.append([seconds(F.cross_entropy, logits, target), seconds(criterion, logits, target, rows)])
        plain, ours = (1e3 * torch.tensor(times[1:]).mean(0)).tolist()
        size = criterion.get_extra_state().nbytes / 1e6
        print(f"{shape} of {n_rows} rows: {ours:.2f} ms, {ours / plain:.1f} times cross entropy's; {size:.0f} MB")


if __name__ == "__main__":
    main()
