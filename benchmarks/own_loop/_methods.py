"""What the loops compare. Each method takes the numbers of rows and classes, and gives a criterion with rows."""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score

import raoloss


class EarlyLearningRegularisation:
    """Cross entropy plus λ log(1 − m·p), where m is a moving average of the row's predictions (Liu et al. 2020)."""

    def __init__(self, n_rows, n_classes, strength):
        self.memory, self.strength = torch.zeros(n_rows, n_classes), strength

    def __call__(self, logits, target, rows):
        p = logits.float().softmax(1).clamp(1e-4, 1 - 1e-4)
        self.memory = self.memory.to(p.device)
        self.memory[rows] = memory = self.memory[rows].lerp(F.normalize(p.detach(), 1), 0.3)
        return F.cross_entropy(logits, target) + self.strength * (1 - (memory * p).sum(1)).log().mean()


def without_rows(loss):
    return lambda logits, target, rows: loss(logits, target)


def flat(loss):
    return lambda n_rows, n_classes: without_rows(loss)


def audit_scores(criterion, wrong):
    """How well the criterion's audit finds the labels that are `wrong`, if it has one."""
    if not isinstance(criterion, raoloss.SelfCorrectingLoss):
        return {}
    flagged = criterion.audit().flagged[: len(wrong)]
    return {"F1": f1_score(wrong, flagged) if wrong.any() else np.nan, "flagged": 100 * flagged.mean()}


OURS = {"self-correcting": raoloss.SelfCorrectingLoss}
FLAT = {
    "cross entropy": flat(F.cross_entropy),
    "smoothing 0.3": flat(partial(F.cross_entropy, label_smoothing=0.3)),
    "Fisher–Rao": flat(raoloss.FisherRaoLoss()),
}
ELR = {f"ELR {strength}": partial(EarlyLearningRegularisation, strength=strength) for strength in (1, 2, 3, 6, 9)}
METHODS = OURS | FLAT | ELR
