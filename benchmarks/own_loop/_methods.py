"""What `own_loop.py` compares. Each method takes the numbers of rows and classes, and gives a criterion with rows."""

from functools import partial

import torch
import torch.nn.functional as F

import raoloss
from benchmarks.own_loop._tasks import domains
from raoloss.correction.correctors import RowCorrector
from raoloss.functional import fisher_rao_loss
from raoloss.geometry import geodesic


class EarlyLearningRegularisation:
    """Cross entropy plus λ log(1 − m·p), where m is a moving average of the row's predictions (Liu et al. 2020)."""

    def __init__(self, n_rows, n_classes, strength):
        self.memory, self.strength = torch.zeros(n_rows, n_classes), strength

    def __call__(self, logits, target, rows):
        p = logits.softmax(1).clamp(1e-4, 1 - 1e-4)
        self.memory[rows] = memory = self.memory[rows].lerp(F.normalize(p.detach(), 1), 0.3)
        return F.cross_entropy(logits, target) + self.strength * (1 - (memory * p).sum(1)).log().mean()


def without_rows(loss):
    return lambda logits, target, rows: loss(logits, target)


def flat(loss):
    return lambda n_rows, n_classes: without_rows(loss)


class FisherRaoAfterWarmUp(raoloss.SelfCorrectingLoss):
    """The Fisher–Rao loss to the corrected target, once the correction has begun. Doubled, it has like curvature."""

    def _row_losses(self, logits, targets, smoothing):
        if self._corrector.trust == 0:
            return super()._row_losses(logits, targets, smoothing)
        return 2 * fisher_rao_loss(logits, targets, reduction="none", label_smoothing=smoothing)


class GeodesicTargets(RowCorrector):
    """The label moves towards the belief along the geodesic, by the posterior chance that it is wrong."""

    def targets(self, beliefs, labels):
        wrong = 1 - super().targets(beliefs, labels).gather(1, labels[:, None])[:, 0]
        sharpened = (self.sharpness * beliefs.log()).softmax(1)
        return geodesic(F.one_hot(labels, beliefs.shape[1]).float(), sharpened, wrong.clamp(0, 1))


def with_corrector(corrector):
    def build(n_rows, n_classes):
        criterion = raoloss.SelfCorrectingLoss(n_rows, n_classes)
        criterion._corrector = corrector(n_rows, n_classes, has_space=False)
        return criterion

    return build


def fixed_sharpness(value):
    return with_corrector(type("Fixed", (RowCorrector,), {"sharpness": value}))


def with_domains(n_rows, n_classes, shuffled=False):
    space = raoloss.LabelSpace.from_hierarchy(domains())
    return raoloss.SelfCorrectingLoss(n_rows, n_classes, space.shuffled() if shuffled else space)


OURS = {"self-correcting": raoloss.SelfCorrectingLoss}
FLAT = {
    "cross entropy": flat(F.cross_entropy),
    "smoothing 0.3": flat(partial(F.cross_entropy, label_smoothing=0.3)),
    "Fisher–Rao": flat(raoloss.FisherRaoLoss()),
    "SCE": flat(raoloss.SymmetricCrossEntropyLoss(log_zero=-9.21)),
}
ELR = {f"ELR {strength}": partial(EarlyLearningRegularisation, strength=strength) for strength in (2, 3, 6, 9)}
FISHER_RAO = {"Fisher–Rao after a warm-up": FisherRaoAfterWarmUp}
ABLATIONS = {
    "geodesic targets": with_corrector(GeodesicTargets),
    "no smoothing": partial(raoloss.SelfCorrectingLoss, label_smoothing=0.0),
    "always gentle": fixed_sharpness(1.5),
    "always strict": fixed_sharpness(6.0),
    "no memory of rows": lambda n_rows, n_classes: without_rows(raoloss.SelfCorrectingLoss(None, n_classes)),
}
SPACES = {"with the domains": with_domains, "with shuffled domains": partial(with_domains, shuffled=True)}
METHODS = OURS | FLAT | ELR | FISHER_RAO | ABLATIONS | SPACES
