"""Time and peak memory of the losses, forward and backward, as multiples of `F.cross_entropy` in the same run.

python benchmarks/loss_speed.py [--device cuda]
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch.profiler import ProfilerActivity, profile

from raoloss import functional

SIZES = [(64, 10), (256, 1000), (65536, 21), (2048, 32000)]
ROUNDS = 9


def literal_fisher_rao(logits, target):
    return logits.softmax(1).gather(1, target[:, None]).sqrt().acos().square().mean()


LOSSES = {
    "F.cross_entropy": F.cross_entropy,
    "Fisher–Rao": functional.fisher_rao_loss,
    "Hellinger": functional.hellinger_loss,
    "q-CE (0.3)": lambda logits, target: functional.q_cross_entropy_loss(logits, target, q=0.3),
    "MAE": functional.mae_loss,
    "MSE": functional.brier_loss,
    "literal Fisher–Rao": literal_fisher_rao,
}


def seconds(loss, logits, target, repeats):
    start = time.perf_counter()
    for _ in range(repeats):
        torch.autograd.grad(loss(logits, target), logits)
    if logits.is_cuda:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / repeats


def peak_bytes(loss, logits, target):
    """The most that torch's allocator holds during one forward and backward pass, beyond the inputs."""
    if logits.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        seconds(loss, logits, target, 1)
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        seconds(loss, logits, target, 1)
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        run.export_chrome_trace(str(trace))
        events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == "[memory]"]
    return max(itertools.accumulate(event["args"]["Bytes"] for event in sorted(events, key=lambda event: event["ts"])))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    device = parser.parse_args().device
    torch.manual_seed(0)
    cells = {name: [] for name in LOSSES}
    for rows, classes in SIZES:
        logits = torch.randn(rows, classes, device=device, requires_grad=True)
        target = torch.randint(classes, (rows,), device=device)
        for loss in LOSSES.values():
            seconds(loss, logits, target, 1)
        repeats = max(1, round(0.05 / seconds(F.cross_entropy, logits, target, 2)))
        # Interleaved, so that a drift in the machine's speed reaches every loss alike.
        rounds = [
            {name: seconds(loss, logits, target, repeats) for name, loss in LOSSES.items()} for _ in range(ROUNDS)
        ]
        times = {name: statistics.median(one[name] for one in rounds) for name in LOSSES}
        for name, taken in times.items():
            base = times["F.cross_entropy"]
            cells[name].append(f"{taken * 1e3:.3g} ms" if name == "F.cross_entropy" else f"{taken / base:.2f}")
    base = peak_bytes(F.cross_entropy, logits, target)
    for name, loss in LOSSES.items():
        peak = peak_bytes(loss, logits, target)
        cells[name].append(f"{peak / 2**20:.0f} MiB" if name == "F.cross_entropy" else f"{peak / base:.2f}")

    print(f"torch {torch.__version__}, {device}, {torch.get_num_threads()} threads\n")
    print("| loss |", " | ".join(f"{rows}×{classes}" for rows, classes in SIZES), "| peak memory at the last |")
    print("|---" * (len(SIZES) + 2) + "|")
    for name, row in cells.items():
        print(f"| {name} |", " | ".join(row), "|")


if __name__ == "__main__":
    main()
