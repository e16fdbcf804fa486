"""Time of the curved losses, forward and backward, at 256 × 1000.

The yardstick is an (N, K) @ (K, K) product with its backward pass, plus `F.cross_entropy`.

python -m benchmarks curved-speed
"""

import statistics

import torch
import torch.nn.functional as F

from benchmarks.timing.loss_speed import peak_bytes, seconds
from raoloss.labelspace import CurvedCrossEntropyLoss, CurvedFisherRaoLoss, CurvedQuadraticLoss, LabelSpace

ROWS, CLASSES, ROUNDS = 256, 1000, 15


def main():
    torch.manual_seed(0)
    logits, target = torch.randn(ROWS, CLASSES, requires_grad=True), torch.randint(CLASSES, (ROWS,))
    matrix = torch.rand(CLASSES, CLASSES) / CLASSES
    space = LabelSpace.from_hierarchy({index: f"group {index // 10}" for index in range(CLASSES)})
    losses = {
        "yardstick": lambda logits, target: F.cross_entropy(logits @ matrix, target),
        "quadratic": CurvedQuadraticLoss(space),
        "cross entropy, proper": CurvedCrossEntropyLoss(space),
        "cross entropy, similarity": CurvedCrossEntropyLoss(space, "similarity"),
        "cross entropy, paper": CurvedCrossEntropyLoss(space, "paper", scale=0.5),
        "Fisher–Rao": CurvedFisherRaoLoss(space),
        "Fisher–Rao, mixed": CurvedFisherRaoLoss(space, "mixed"),
    }
    rounds = [{name: seconds(loss, logits, target, 4) for name, loss in losses.items()} for _ in range(ROUNDS)]
    times = {name: statistics.median(one[name] for one in rounds) for name in losses}
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads\n")
    print("| loss | ms | × yardstick | peak memory, × the logits |\n|---|---|---|---|")
    for name, taken in times.items():
        memory = peak_bytes(losses[name], logits, target) / logits.nbytes
        print(f"| {name} | {taken * 1e3:.1f} | {taken / times['yardstick']:.2f} | {memory:.1f} |")


if __name__ == "__main__":
    main()
