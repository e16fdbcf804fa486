"""Check the losses' values on a GPU, and time them beside torch and Liger-Kernel. It needs 40 GB there, and no data.

python -m benchmarks gpu [--device cuda:1]

It exits with 1 if a value is wrong. `--device cpu` runs the same code at tiny sizes through Triton's interpreter,
which tests the script: those times mean nothing.
"""

import argparse
import itertools
import os
import statistics
import time
import warnings
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile

import raoloss
from benchmarks.timing.loss_speed import LOSSES, arguments_for, measure, peak_bytes, seconds
from raoloss.functional import linear_loss
from raoloss.losses import gpu


class Sizes(NamedTuple):
    timed: list  # rows, classes and dtype; memory is measured at the last
    beyond_32_bits: tuple
    linear: tuple  # rows, features and classes
    criterion: list  # a batch's rows, classes, and the training set's rows
    pixels: tuple
    rounds: int


REAL = Sizes(
    timed=[
        (128, 10, torch.float32),
        (1024, 1000, torch.float32),
        (8192, 32000, torch.bfloat16),
        (8192, 128256, torch.bfloat16),
    ],
    beyond_32_bits=(16800, 128256),
    linear=(8192, 4096, 128256),
    criterion=[(128, 10, 51_200), (1024, 1000, 1_300_480)],
    pixels=(8, 21, 512, 512),
    rounds=7,
)
TINY = Sizes([(4, 10, torch.bfloat16)], (9, 10), (8, 4, 10), [(8, 3, 16)], (2, 3, 4, 4), rounds=1)
# The error of a result, relative to the length of float64's.
TOLERANCES = {torch.float64: 1e-10, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def step(loss, logits, target):
    logits = logits.detach().requires_grad_()
    value = loss(logits, target)
    return value.detach(), torch.autograd.grad(value.sum(), logits)[0]


def by_definition(loss, logits, target):
    """In float64 and by autograd: `torch.func` takes none of the fast paths."""
    value, pull_back = torch.func.vjp(lambda z: loss(z, target), logits.detach().double())
    return value, pull_back(torch.ones_like(value))[0]


def error(found, expected):
    errors = [(one.double() - other).norm() / other.norm() for one, other in zip(found, expected, strict=True)]
    return torch.stack(errors).max().item()


def awkward_batch(shape, dtype, device):
    """It has a masked class, and an ignored row of NaN."""
    logits = 3 * torch.randn(shape, dtype=dtype, device=device)
    target = torch.randint(1, shape[1], shape[:1] + shape[2:], device=device)
    logits[:, 0], logits[0], target[0] = -torch.inf, torch.nan, -100
    return logits, target


def replayed(loss, logits, target):
    """A step that was captured as a CUDA graph on other numbers."""
    static, stream, graph = torch.randn_like(logits), torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        step(loss, static, target)
    with torch.cuda.graph(graph, stream=stream):
        results = step(loss, static, target)
    static.copy_(logits)
    graph.replay()
    return results


def value_checks(sizes, device):
    """Each check's subject, its dtype, and its error."""

    def check(loss, logits, target, run=step):
        return logits.dtype, error(run(loss, logits, target), by_definition(loss, logits, target))

    logits, target = awkward_batch((3, 4999), torch.float32, device)
    probabilities = (2 * logits).softmax(1).nan_to_num()
    for name in LOSSES:
        yield name, *check(raoloss.get_loss(name), logits, target)
        yield f"{name}, smoothed", *check(raoloss.get_loss(name, label_smoothing=0.1), logits, target)
        yield f"{name}, probabilities", *check(raoloss.get_loss(name), logits, probabilities)
    weighted = raoloss.NCERCELoss(torch.rand(21, device=device), reduction="none")
    for dtype in TOLERANCES:
        pixels, mask = awkward_batch((3, 21, 5, 7), dtype, device)
        yield "weights, on pixels", *check(weighted, pixels, mask)
        yield "channels last", *check(weighted, pixels.contiguous(memory_format=torch.channels_last), mask)
    smoothed = raoloss.FisherRaoLoss(label_smoothing=0.1)
    compiled = torch.compile(smoothed, fullgraph=True, backend="inductor" if logits.is_cuda else "aot_eager")
    for subject, labels in [("class indices", target), ("probabilities", probabilities)]:
        yield f"compiled, {subject}", *check(smoothed, logits, labels, lambda _, *batch: step(compiled, *batch))
        if logits.is_cuda:
            yield f"CUDA graph, {subject}", *check(smoothed, logits, labels, replayed)

    logits, target = awkward_batch(sizes.beyond_32_bits, torch.bfloat16, device)
    loss = raoloss.FisherRaoLoss(label_smoothing=0.1, reduction="none")
    last_rows = [part[-8:] for part in step(loss, logits, target)]
    yield "more than 2³¹ logits", logits.dtype, error(last_rows, by_definition(loss, logits[-8:], target[-8:]))

    hidden, target = awkward_batch((9, 16), torch.bfloat16, device)
    hidden, weights = hidden.normal_(), torch.randn_like(hidden[:1].expand(16, 16)) / 4
    found = step(lambda w, y: linear_loss(hidden, w, y, chunk_size=4), weights, target)
    expected = by_definition(lambda w, y: raoloss.FisherRaoLoss()(hidden.double() @ w.T, y), weights, target)
    yield "`linear_loss`", hidden.dtype, error(found, expected)


def check_values(sizes, device):
    results = list(value_checks(sizes, device))
    wrong = [result for result in results if not result[2] < TOLERANCES[result[1]]]
    header("dtype", "checks", "greatest error against float64")
    for dtype in TOLERANCES:
        errors = [result[2] for result in results if result[1] == dtype]
        row(dtype, len(errors), f"{max(errors):.1e}")
    for result in wrong:
        print("WRONG:", *result)
    return not wrong


def ligers(device):
    """Its cross entropy and its fused output layer, or None for each if they cannot run."""
    try:
        from liger_kernel.transformers import LigerCrossEntropyLoss, LigerFusedLinearCrossEntropyLoss

        step(LigerCrossEntropyLoss(), *arguments_for("indices", 4, 16, device)[:2])
    except Exception as reason:
        print(f"\nLiger-Kernel is left out: {reason!r}")
        return None, None
    return LigerCrossEntropyLoss, LigerFusedLinearCrossEntropyLoss


def count_kernels(run, device):
    if device.type != "cuda":
        return "–"
    with profile(activities=[ProfilerActivity.CUDA]) as recorded:
        run()
        torch.cuda.synchronize()
    return sum(event.device_type == DeviceType.CUDA for event in recorded.events())


def count_waits(run, device):
    """How often the host waits for the device: the median of three steps, as one of them may end an epoch."""
    if device.type != "cuda":
        return "–"
    counts = []
    for _ in range(3):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            run()
            torch.cuda.set_sync_debug_mode("default")
        counts.append(sum("called a synchronizing" in str(warning.message) for warning in caught))
    return statistics.median(counts)


def time_losses(sizes, device, liger):
    """Times are multiples of torch's with the same arguments, and memory is in buffers of the logits' size."""
    columns = [f"{rows}×{classes}, {str(dtype)[6:]}" for rows, classes, dtype in sizes.timed]
    header("targets", "loss", *columns, "kernels at the last", "extra buffers at the last")
    for path in ("indices", "label smoothing", "probabilities"):
        cells = {}
        for rows, classes, dtype in sizes.timed:
            logits, target, options = arguments_for(path, rows, classes, device, dtype)
            names = ["cross-entropy", "fisher-rao"] if path == "probabilities" else LOSSES
            losses = {"torch": partial(F.cross_entropy, **options)}
            losses |= {name: raoloss.get_loss(name, **options) for name in names}
            times = measure(losses, logits, target, sizes.rounds)
            if liger and path != "probabilities":  # it may overwrite the logits, so it gets its own
                losses["Liger-Kernel"], own = liger(**options), logits.detach().clone().requires_grad_()
                times["Liger-Kernel"] = measure({"torch": losses["Liger-Kernel"]}, own, target, sizes.rounds)["torch"]
            for name, taken in times.items():
                cell = f"{taken * 1e3:.3g} ms" if name == "torch" else f"{taken / times['torch']:.2f}"
                cells.setdefault(name, []).append(cell)
        for name, loss in losses.items():
            kernels = count_kernels(partial(seconds, loss, logits, target, 1), device)
            row(path, name, *cells[name], kernels, f"{peak_bytes(loss, logits, target) / logits.nbytes:.2f}")


def time_linear_loss(sizes, device, liger):
    rows, features, classes = sizes.linear
    hidden = torch.randn(rows, features, device=device, dtype=torch.bfloat16, requires_grad=True)
    weights = hidden.new_empty(classes, features).normal_(std=features**-0.5).requires_grad_()
    target = torch.randint(classes, (rows,), device=device)
    losses = {
        "torch": lambda w, y: F.cross_entropy(F.linear(hidden, w), y),
        "`linear_loss`": lambda w, y: linear_loss(hidden, w, y),
    }
    if liger:
        losses["Liger-Kernel"] = lambda w, y: liger()(w, hidden, y)
    header(f"{rows}×{features}×{classes}, bfloat16", "ms", "extra GB, with the gradients")
    for name, taken in measure(losses, weights, target, sizes.rounds, hidden).items():
        row(name, f"{taken * 1e3:.3g}", f"{peak_bytes(losses[name], weights, target, hidden) / 1e9:.2f}")


def time_criterion(sizes, device):
    """With rows, the time is the mean over a whole epoch after two others, so that it includes refitting the noise."""
    header("`SelfCorrectingLoss`", "ms", "× cross entropy", "kernels", "waits for the device")
    for *shape, n_rows in [*sizes.criterion, (*sizes.pixels, None)]:
        target = torch.randint(shape[1], shape[:1] + shape[2:], device=device)
        predicted = torch.where(torch.rand(target.shape, device=device) < 0.8, target, target.flip(0))
        logits = torch.randn(shape, device=device).scatter_(1, predicted.unsqueeze(1), 8.0).requires_grad_()
        loss, n_steps = raoloss.SelfCorrectingLoss(n_rows, shape[1]).to(device), 10 * sizes.rounds
        if n_rows:
            batches = torch.randperm(n_rows, device=device).split(shape[0])
            loss, n_steps = partial(with_next_rows, loss, itertools.cycle(batches)), len(batches)
        taken = [seconds(loss, logits, target, n_steps) for _ in range(3)][-1]
        plain = measure({"torch": F.cross_entropy}, logits, target, sizes.rounds)["torch"]
        counts = [count(partial(step, loss, logits, target), device) for count in (count_kernels, count_waits)]
        subject = "×".join(map(str, shape)) + (f" of {n_rows:,} rows" if n_rows else ", without rows")
        row(subject, f"{taken * 1e3:.3g}", f"{taken / plain:.2f}", *counts)


def with_next_rows(criterion, batches, logits, target):
    return criterion(logits, target, next(batches))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda:0")
    device, start = parser.parse_args().device, time.perf_counter()
    if device.type == "cpu":
        os.environ["TRITON_INTERPRET"] = "1"
        warnings.filterwarnings("ignore", category=RuntimeWarning, module="triton")  # NumPy's, about −inf
        gpu.DEVICES.add("cpu")
        sizes, name = TINY, "Triton's interpreter"
    elif torch.cuda.is_available():
        torch.cuda.set_device(device.index or 0)
        sizes, name = REAL, torch.cuda.get_device_name()
    else:
        parser.error("torch sees no CUDA device")
    torch.manual_seed(0)
    print(f"{name}, torch {torch.__version__}")
    are_right = check_values(sizes, device)
    liger_loss, liger_layer = ligers(device)
    time_losses(sizes, device, liger_loss)
    time_linear_loss(sizes, device, liger_layer)
    time_criterion(sizes, device)
    print(f"\nThis took {time.perf_counter() - start:.0f} s.")
    if device.type not in gpu.DEVICES:
        raise SystemExit("The Triton kernels could not run, so these figures are those of plain torch.")
    raise SystemExit(0 if are_right else 1)


if __name__ == "__main__":
    main()
