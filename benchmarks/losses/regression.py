"""The Gaussian Fisher–Rao loss against MSE, Gaussian NLL and Huber, on clean and corrupted targets.

Every loss's learning rate, scale (Huber's δ, our s) and stopping step are chosen by the mean absolute error on
validation rows that are corrupted like the training rows. The test rows are clean.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from scipy import optimize, stats

from benchmarks.shared.tasks import load_task
from raoloss.losses.gaussian import gaussian_fisher_rao_loss

RATES = (0.001, 0.004, 0.016)
SCALES = (0.03, 0.15, 0.75)
STEPS, BATCH, SEEDS, CORRUPTED = 4000, 64, 3, 0.2


def huber(mean, std, target, scale):
    return F.huber_loss(mean, target, delta=scale)


def fisher_rao(mean, std, target, scale):
    return gaussian_fisher_rao_loss(mean, std, target, target_std=scale)


LOSSES = [
    ("MSE", np.nan, lambda mean, std, target: F.mse_loss(mean, target)),
    ("Gaussian NLL", np.nan, lambda mean, std, target: F.gaussian_nll_loss(mean, target, std.square())),
    *(("Huber", scale, partial(huber, scale=scale)) for scale in SCALES),
    *(("Fisher–Rao", scale, partial(fisher_rao, scale=scale)) for scale in SCALES),
]
MEMBERS = pd.DataFrame([(name, scale, rate) for name, scale, _ in LOSSES for rate in RATES])
MEMBERS.columns = ["loss", "scale", "rate"]


class Stack:
    """A 64-64 network for each member, all with the same start.

    Adam's steps don't depend on the gradient's scale, so a weight stored as w / rate moves at that rate.
    """

    def __init__(self, n_inputs):
        self.rates = torch.tensor(MEMBERS["rate"].to_numpy(np.float32)).view(-1, 1, 1)
        layers = [torch.nn.Linear(*widths) for widths in pairwise([n_inputs, 64, 64, 2])]
        starts = [tensor.detach() for layer in layers for tensor in (layer.weight.T.contiguous(), layer.bias[None])]
        self.parameters = [(start / self.rates).requires_grad_() for start in starts]

    def __call__(self, rows):
        rows = rows.expand(len(MEMBERS), -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.parameters[::2], self.parameters[1::2], strict=True)):
            rows = torch.baddbmm(bias, rows.relu() if layer else rows, weight) * self.rates
        return rows[..., 0], F.softplus(rows[..., 1]) + 1e-3


def corrupt(target, condition, random):
    wrong = random.random(len(target)) < CORRUPTED
    replacements = {
        "clean": target,
        "swapped": random.permutation(target),
        "outliers": target + target.std() * random.uniform(3, 10, len(target)),
    }
    return np.where(wrong, replacements[condition], target)


def standardised(train, test):
    both = pd.get_dummies(pd.concat([train, test]), dtype=float)
    known = both[: len(train)]
    both = ((both - known.mean()) / known.std()).fillna(0)
    return torch.tensor(both.to_numpy(np.float32)).split([len(train), len(test)])


def train(inputs, target, held_out):
    """The stack, with each member at its best step, and the members' validation errors there."""
    stack = Stack(inputs.shape[1])
    optimizer = torch.optim.Adam(stack.parameters, lr=1.0, eps=1e-12, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    best, kept = torch.full([len(MEMBERS)], torch.inf), [tensor.detach().clone() for tensor in stack.parameters]
    for step in range(1, STEPS + 1):
        rows = torch.randint(held_out, len(target), [BATCH])
        outputs = zip(LOSSES, *(output.split(len(RATES)) for output in stack(inputs[rows])), strict=True)
        optimizer.zero_grad()
        sum(loss(mean, std, target[rows].expand_as(mean)) for (_, _, loss), mean, std in outputs).backward()
        optimizer.step()
        schedule.step()
        if step % (50 if step < 500 else 250) == 0:
            with torch.no_grad():
                error = (stack(inputs[:held_out])[0] - target[:held_out]).abs().mean(1)
                for copy, tensor in zip(kept, stack.parameters, strict=True):
                    copy[error < best] = tensor[error < best]
                best = torch.fmin(best, error)
    stack.parameters = kept
    return stack, best


def run(dataset, condition, seed):
    task, random = load_task(dataset), np.random.default_rng(seed)
    torch.manual_seed(seed)
    order = random.permutation(len(task.given))
    inputs, test_inputs = standardised(task.train.iloc[order], task.test)
    given = corrupt(task.given[order], condition, random)
    centre, unit = np.median(given), stats.median_abs_deviation(given, scale="normal")
    stack, validation = train(inputs, torch.tensor((given - centre) / unit).float(), len(given) // 6)
    mean, std = (output.numpy() * unit for output in stack(test_inputs))
    error = np.abs(mean + centre - task.test_labels)
    return MEMBERS.assign(
        dataset=dataset,
        condition=condition,
        validation=validation.numpy(),
        rmse=np.sqrt((error**2).mean(1)),
        mae=error.mean(1),
        within_sigma=(error < std).mean(1),
        sigma_rank=[stats.spearmanr(*pair).statistic for pair in zip(std, error, strict=True)],
    )


def best_sigma(target_std):
    """The σ that minimises the expected loss when the noise is N(0, 1)."""
    noise = torch.tensor(stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000))
    risk = partial(gaussian_fisher_rao_loss, 0 * noise, target=noise, target_std=target_std)
    return optimize.minimize_scalar(lambda std: risk(torch.tensor(std)).item(), bounds=(0.01, 10)).x


def main():
    print("s / noise -> σ / noise:", {s: round(float(best_sigma(s)), 2) for s in (0.01, 0.1, 0.3, 0.5, 0.7, 1, 3)})
    for dataset in ("concrete", "california_housing"):
        for condition in ("clean", "swapped", "outliers"):
            runs = pd.concat([run(dataset, condition, seed) for seed in range(SEEDS)]).groupby(level=0)
            table = MEMBERS.join(runs.mean(numeric_only=True).drop(columns=["scale", "rate"]))
            table["rmse_std"] = runs["rmse"].std()
            chosen = table.loc[table.groupby("loss", sort=False)["validation"].idxmin()]
            print(f"\n{dataset}, {condition}\n{chosen.round(3).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    main()
