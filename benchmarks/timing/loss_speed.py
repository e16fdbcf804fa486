"""Time and peak memory of the losses, forward and backward, as multiples of `F.cross_entropy` with the same arguments.

python -m benchmarks loss-speed [--rounds N] [--between N] [LOSS ...]

Times are CPU seconds of one thread. `--between` also times that many random sizes between the fixed ones.
"""

import argparse
import itertools
import json
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
import torch.nn.functional as F
from torch.profiler import ProfilerActivity, profile

import raoloss

SIZES = [(64, 10), (256, 1000), (65536, 21), (512, 32000)]
PATHS = ["indices", "a tenth ignored", "label smoothing", "probabilities", "bfloat16"]
# q-cross entropy is `gce` under another name.
LOSSES = [name for name in raoloss.loss_names() if name not in ("q-cross-entropy", "forward-corrected")]


def arguments_for(path, rows, classes, device, dtype=torch.float32):
    """Logits, target and options. The probabilities are mixup's."""
    dtype = torch.bfloat16 if path == "bfloat16" else dtype
    logits = torch.randn(rows, classes, device=device, dtype=dtype, requires_grad=True)
    target = torch.randint(classes, (rows,), device=device)
    if path == "a tenth ignored":
        target[::10] = -100
    if path == "probabilities":
        shares = logits.new_tensor([0.7, 0.3]).expand(rows, 2)
        target = torch.zeros_like(logits).scatter_add_(1, torch.stack([target, target.flip(0)], 1), shares)
    return logits, target, {"label_smoothing": 0.1} if path == "label smoothing" else {}


def seconds(loss, logits, target, repeats, *also):
    """The time of a step, which gives the gradient for the logits and `also` for other tensors."""
    if logits.is_cuda:
        torch.cuda.synchronize()
    clock = time.process_time if logits.is_cpu else time.perf_counter
    start = clock()
    for _ in range(repeats):
        torch.autograd.grad(loss(logits, target), [logits, *also])
    if logits.is_cuda:
        torch.cuda.synchronize()
    return (clock() - start) / repeats


def peak_bytes(loss, logits, target, *also):
    """The most that torch's allocator holds during one forward and backward pass, beyond the inputs."""
    if logits.is_cuda:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        seconds(loss, logits, target, 1, *also)
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as run:
        seconds(loss, logits, target, 1, *also)
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder, "trace.json")
        run.export_chrome_trace(str(trace))
        events = [event for event in json.loads(trace.read_text())["traceEvents"] if event["name"] == "[memory]"]
    return max(itertools.accumulate(event["args"]["Bytes"] for event in sorted(events, key=lambda event: event["ts"])))


def measure(losses, logits, target, n_rounds, *also):
    """The median time of each loss. They take turns, so that a drift in the machine's speed reaches all alike."""
    for loss in losses.values():
        seconds(loss, logits, target, 1, *also)
    repeats = max(1, round(0.01 / seconds(losses["torch"], logits, target, 1, *also)))
    rounds = [
        {name: seconds(loss, logits, target, repeats, *also) for name, loss in losses.items()} for _ in range(n_rounds)
    ]
    return {name: statistics.median(one[name] for one in rounds) for name in losses}


def print_between(count, names, n_rounds):
    """Each size lies on the line between two of `SIZES`, on logarithmic axes."""
    print("\n| size | between |", " | ".join(names), "|\n" + "|---" * (len(names) + 2) + "|")
    losses = {"torch": F.cross_entropy} | {name: raoloss.get_loss(name) for name in names}
    for ends in itertools.islice(itertools.cycle(itertools.combinations(SIZES, 2)), count):
        size = torch.lerp(*torch.tensor(ends).log(), torch.rand(())).exp().round().long().tolist()
        times = measure(losses, *arguments_for("indices", *size, "cpu")[:2], n_rounds)
        labels = ["×".join(map(str, one)) for one in (size, *ends)]
        ratios = [f"{times[name] / times['torch']:.2f}" for name in names]
        print(f"| {labels[0]} | {labels[1]} and {labels[2]} |", " | ".join(ratios), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("losses", nargs="*", default=LOSSES)
    parser.add_argument("--between", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.empty(8_000_000)  # once glibc has freed this it keeps its memory, and page faults spare the smaller sizes
    print(f"torch {torch.__version__}, one thread\n")
    print("| path | loss |", " | ".join(f"{rows}×{classes}" for rows, classes in SIZES), "| peak memory at the last |")
    print("|---" * (len(SIZES) + 3) + "|")
    for path in PATHS:
        cells = {name: [] for name in ["torch", *arguments.losses]}
        for size in SIZES:
            logits, target, options = arguments_for(path, *size, "cpu")
            losses = {"torch": partial(F.cross_entropy, **options)}
            losses |= {name: raoloss.get_loss(name, **options) for name in arguments.losses}
            times = measure(losses, logits, target, arguments.rounds)
            for name, taken in times.items():
                cells[name].append(f"{taken * 1e3:.3g} ms" if name == "torch" else f"{taken / times['torch']:.2f}")
        peaks = {name: peak_bytes(loss, logits, target) for name, loss in losses.items()}
        for name, row in cells.items():
            peak = f"{peaks[name] / 2**20:.0f} MiB" if name == "torch" else f"{peaks[name] / peaks['torch']:.2f}"
            print(f"| {path} | {name} |", " | ".join(row), f"| {peak} |", flush=True)
    if arguments.between:
        print_between(arguments.between, arguments.losses, arguments.rounds)


if __name__ == "__main__":
    main()
