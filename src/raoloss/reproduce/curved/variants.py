"""The losses that are compared on images, each with its source of similarity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import nn

from raoloss.labelspace import ConfusionTracker, CurriculumSampler, ExampleCurvedLoss, LabelSpace, LatentSpace
from raoloss.labelspace.modules import CurvedCrossEntropyLoss, CurvedFisherRaoLoss, CurvedQuadraticLoss
from raoloss.losses.modules import BrierLoss, CrossEntropyLoss, FisherRaoLoss
from raoloss.reproduce.curved.all_cnn import Objective

_BATCHES_A_COMMIT = 100


@dataclass(frozen=True)
class Knowledge:
    """What a run may know about its classes."""

    hierarchy: LabelSpace
    latent: Callable[[], LatentSpace]
    seed: int

    def shuffled(self) -> LabelSpace:
        return self.hierarchy.shuffled(self.seed)


def _tracked(loss: Callable[[ConfusionTracker], nn.Module], known: Knowledge) -> Objective:
    tracker = ConfusionTracker(len(known.hierarchy), every=_BATCHES_A_COMMIT)
    return Objective(loss(tracker), tracker)


def _by_example(known: Knowledge) -> Objective:
    return Objective(ExampleCurvedLoss(known.latent()), sampler=CurriculumSampler(known.latent(), seed=known.seed))


Variant = tuple[str, str]
"""A loss and its source of similarity."""

BASELINE: Variant = ("cross entropy", "flat")
VARIANTS: dict[Variant, Callable[[Knowledge], Objective]] = {
    BASELINE: lambda known: Objective(CrossEntropyLoss()),
    ("MSE", "flat"): lambda known: Objective(BrierLoss()),
    ("Fisher–Rao", "flat"): lambda known: Objective(FisherRaoLoss()),
    ("quadratic", "confusion"): partial(_tracked, partial(CurvedQuadraticLoss, scale=0.5)),
    ("paper form", "confusion"): partial(_tracked, partial(CurvedCrossEntropyLoss, form="paper", scale=0.1)),
    ("proper form", "confusion"): partial(_tracked, CurvedCrossEntropyLoss),
    ("proper form", "hierarchy"): lambda known: Objective(CurvedCrossEntropyLoss(known.hierarchy)),
    ("proper form", "constant"): lambda known: Objective(CurvedCrossEntropyLoss(known.hierarchy.constant())),
    ("proper form", "shuffled"): lambda known: Objective(CurvedCrossEntropyLoss(known.shuffled())),
    ("curved Fisher–Rao", "hierarchy"): lambda known: Objective(CurvedFisherRaoLoss(known.hierarchy)),
    ("curved Fisher–Rao", "constant"): lambda known: Objective(CurvedFisherRaoLoss(known.hierarchy.constant())),
    ("curved Fisher–Rao", "shuffled"): lambda known: Objective(CurvedFisherRaoLoss(known.shuffled())),
    ("proper form", "autoencoder"): lambda known: Objective(CurvedCrossEntropyLoss(known.latent().space)),
    ("by example, with curriculum", "autoencoder"): _by_example,
}
IN_THE_PAPER: list[Variant] = [BASELINE, ("MSE", "flat"), ("quadratic", "confusion"), ("paper form", "confusion")]
TRANSFERRED: list[Variant] = [
    BASELINE,
    ("quadratic", "confusion"),
    *(("proper form", source) for source in ("confusion", "hierarchy", "constant", "shuffled")),
]
