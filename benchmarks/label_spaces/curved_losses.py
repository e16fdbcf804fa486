"""Flat against curved losses on data whose classes form groups.

python -m benchmarks curved-losses [PART ...] [--only DATA ...] [--cache DIR]

Each run stops at its best epoch, and each loss gets the learning rate that is best over the seeds. Both are judged on
validation rows whose labels are as noisy as the training rows'. The part `defaults` never reads the test rows.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cache, partial

import pandas as pd

from benchmarks.label_spaces._tasks import DATA
from raoloss import get_loss
from raoloss.compare import Noise, Run, train_runs
from raoloss.compare.ladder import hill_climb
from raoloss.labelspace.kernels import CurvedQuadratic, curved_cross_entropy, curved_fisher_rao

FLAT = {
    "cross entropy": get_loss("cross-entropy"),
    "Fisher–Rao": get_loss("fisher-rao"),
    "q-CE (0.3)": get_loss("q-cross-entropy", q=0.3),
    "MAE": get_loss("mae"),
    "NCE+AGCE": get_loss("nce+agce"),
    "NCE+RCE": get_loss("nce+rce"),
    "SCE": get_loss("sce"),
    "Jensen–Shannon": get_loss("jensen-shannon"),
    "Hellinger": get_loss("hellinger"),
    "MSE": get_loss("mse"),
}
CURVED = {
    "curved Fisher–Rao": curved_fisher_rao,
    "proper form": curved_cross_entropy,
    "similarity form": partial(curved_cross_entropy, form="similarity"),
    "paper form": partial(curved_cross_entropy, form="paper"),
    "quadratic": CurvedQuadratic,
}


@dataclass(frozen=True)
class Arm:
    loss: str
    source: str = "flat"
    options: tuple = ()

    def __str__(self):
        return " ".join([self.loss, *(f"({name} {value})" for name, value in self.options)]) + f" | {self.source}"


def curved(loss, source="hierarchy", **options):
    return Arm(loss, source, tuple(options.items()))


def with_controls(loss, **options):
    return [curved(loss, source, **options) for source in ("hierarchy", "constant", "shuffled")]


TEXT, TEXT_BY_SGD = ["clinc150", "trec_fine"], ["clinc150-sgd", "trec_fine-sgd"]
NETWORKS = ["fashion_mnist", "letter", "3-classes"]
BOTH = ["clean", "inside groups"]
ALL_FLAT = [Arm(name) for name in FLAT]
BASELINES = [Arm("cross entropy"), Arm("Fisher–Rao")]
MAIN_FLAT = [*BASELINES, Arm("q-CE (0.3)"), Arm("MAE"), Arm("NCE+AGCE")]
DEFAULTS = [curved("proper form"), curved("similarity form"), *with_controls("curved Fisher–Rao")]
HEAVY, MIXED = curved("curved Fisher–Rao", group_weight=0.85), curved("curved Fisher–Rao", form="mixed")
# Each part: its data, its kinds of noise and its arms.
PARTS = {
    "defaults": (
        [*TEXT, "trec_fine-sgd", *NETWORKS],
        BOTH,
        [
            *BASELINES,
            *(curved("curved Fisher–Rao", group_weight=weight) for weight in (0.25, 0.4, 0.55, 0.7, 0.85, 0.93)),
            *(curved("proper form", strength=strength) for strength in (0.15, 0.3, 0.45)),
        ],
    ),
    "text": (
        TEXT,
        BOTH,
        [
            *ALL_FLAT,
            *DEFAULTS,
            *with_controls("curved Fisher–Rao", group_weight=0.85),
            *with_controls("curved Fisher–Rao", form="mixed"),
            curved("paper form", scale=0.1),
            curved("quadratic"),
            *(
                replace(arm, source=source)
                for source in ("confusion", "class names", "autoencoder")
                for arm in (curved("curved Fisher–Rao"), MIXED)
            ),
        ],
    ),
    "sgd": (TEXT_BY_SGD, BOTH, [*MAIN_FLAT, *DEFAULTS, HEAVY]),
    "uniform": (["clinc150"], ["uniform"], [*MAIN_FLAT, *DEFAULTS, HEAVY]),
    "ceiling": (["clinc150", "clinc150-sgd"], ["wrong rows removed"], BASELINES),
    "networks": (NETWORKS, BOTH, [*MAIN_FLAT, *DEFAULTS, HEAVY, MIXED]),
    "many": (["1000-classes"], ["clean"], [*BASELINES, *DEFAULTS]),
}


def tuned(data, noise, arm, folder):
    """For each seed, the row of its best epoch at the arm's best learning rate."""

    @cache
    def kernel(seed):
        if arm.source == "flat":
            return FLAT[arm.loss].kernel
        return CURVED[arm.loss](data.space(arm.source, noise, seed), **dict(arm.options))

    def stopped(rate, seed):
        run, scores = Run(str(arm), kernel(seed), Noise(), rate, seed), {"outside_group": data.tree.share_outside_group}
        curve = train_runs(data.task(noise, seed), [run], data.plan, scores=scores, cache=folder)
        return curve.loc[[curve["validation_accuracy"].idxmax()]].assign(last_accuracy=curve["accuracy"].iloc[-1])

    return hill_climb(
        [data.usual_rate * 2.5**step for step in range(-5, 6)],
        lambda rate: pd.concat(stopped(rate, seed) for seed in range(data.n_seeds)),
        lambda runs: runs["validation_accuracy"].mean(),
    )


def show(data, noise, arms, folder):
    print("| loss | similarity | rate | epoch | validation | accuracy | outside the group | accuracy at the end |")
    print("|---" * 8 + "|")
    for arm in arms:
        runs = tuned(data, noise, arm, folder)
        columns = ("validation_accuracy", "accuracy", "outside_group", "last_accuracy")
        cells = " | ".join(f"{100 * runs[column].mean():.2f} ± {100 * runs[column].std():.2f}" for column in columns)
        print(f"| {arm} | {runs['learning_rate'].iloc[0]:.3g} | {runs['epoch'].mean():.0f} | {cells} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--only", nargs="+", default=list(DATA), choices=list(DATA))
    parser.add_argument("--cache", help="a folder that keeps finished runs")
    arguments = parser.parse_args()
    for part in arguments.parts:
        names, noises, arms = PARTS[part]
        for name in filter(arguments.only.__contains__, names):
            data = DATA[name](hide_test=part == "defaults")
            for noise in noises:
                print(f"\n{part}: {name}, {noise}\n")
                show(data, noise, arms, arguments.cache)


if __name__ == "__main__":
    main()
