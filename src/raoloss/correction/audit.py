"""The audit of a training run, from the criterion's memory."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from raoloss.audit.evidence import ClassEvidence
from raoloss.audit.findings import Grouping
from raoloss.audit.result import LabelAudit
from raoloss.audit.scores import Scores
from raoloss.audit.shapes import ShapedAudit, in_shape
from raoloss.correction.corrector import Corrector
from raoloss.correction.memory import unpacked
from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, to_array

# Smoothed targets flatten the predictions, and averaging does so again.
_SHARPNESS, _STRICTNESS = 3, 0.35


@dataclass(frozen=True, eq=False, repr=False)
class TrainingAudit(LabelAudit):
    """A `LabelAudit` with an entry for each row number. A row that was ignored, or never came, has an empty label."""

    memorising_since: int | None = None
    """The epoch, from 1, by whose end the network was learning single rows' labels by heart; None if it is not."""

    def __repr__(self) -> str:
        if self.memorising_since is None:
            return f"{super().__repr__()[:-1]}, no memorising seen)"
        return f"{super().__repr__()[:-1]}, the network began to memorise in epoch {self.memorising_since})"


def audit_training(
    corrector: Corrector, classes: Sequence[Any] | None, similarity: Tensor | None, ignore_index: int
) -> TrainingAudit | ShapedAudit:
    corrector = copy.deepcopy(corrector)  # an audit must not change the run
    corrector.move(torch.device("cpu"))
    sums, shortlists = unpacked(corrector.memory.entries)
    seen = (sums[:, 0] > 0).numpy()
    if not seen.any():
        raise InputError("there is nothing to audit yet: train with the criterion first")
    # Training is cautious, since there a guess would confirm itself. An audit need not be.
    corrector.strictness = corrector.strictness.clamp_min(_STRICTNESS)
    corrector.fit(similarity)
    sums = sums.clamp_min(corrector.memory.floor)
    # As (shortlist, rows, positions).
    table = [some.movedim(1, 0).numpy() for some in (sums, shortlists, corrector.posterior(sums, shortlists))]
    signal, given = corrector.trial.signal.item(), np.where(seen, table[1][0], MISSING)

    def audit(names: np.ndarray, which: Any) -> LabelAudit:
        return _audit(names, signal, given[which], *(some[:, *which] for some in table))

    n_tags, n_positions = corrector.n_tags, seen.shape[1]
    names = _class_names(classes, n_tags if n_tags > 1 else corrector.n_classes)
    if n_positions == 1:
        whole = audit(names, (slice(None), 0))
        return TrainingAudit(**vars(whole), memorising_since=int(corrector.trial.memorising_since) or None)
    labels = np.where(seen, given if n_tags else names.astype(int if classes is None else object)[given], ignore_index)
    if not n_tags:
        return in_shape({"labels": (np.flatnonzero(seen), audit(names, seen.nonzero()))}, labels.ravel(), list(labels))
    rows = {tag: np.flatnonzero(seen[:, tag]) for tag in range(n_tags) if seen[:, tag].any()}
    parts = {names.tolist()[tag]: (n_tags * some + tag, audit(np.arange(2), (some, tag))) for tag, some in rows.items()}
    return in_shape(parts, labels.ravel(), list(labels))


def _audit(
    names: np.ndarray, signal: float, labels: np.ndarray, sums: np.ndarray, classes: np.ndarray, posterior: np.ndarray
) -> LabelAudit:
    """`weigh_labels` would take in-sample scores for a sign of clean labels, so the posterior is the criterion's."""
    classes = np.where(labels == MISSING, np.arange(len(classes))[:, None], classes).astype(np.int32)
    # `Scores` keeps a last place for a label that is not on the shortlist. Here it always is.
    spare = np.zeros((1, len(labels)), np.float32)
    log_odds = np.vstack([_SHARPNESS * np.log(sums / sums.max(axis=0)), spare - np.inf])
    scores = Scores(labels.astype(np.intp), np.vstack([classes, classes[:1]]), log_odds, spare[0], len(names))
    beliefs = scores.prior()
    judged = signal * np.vstack([posterior, spare]) + (1 - signal) * scores.is_given
    chances = np.where(labels == MISSING, beliefs, judged).astype(np.float32)
    evidence = ClassEvidence(names, scores, beliefs, chances, signal=signal, grouping=Grouping.none(len(labels)))
    return evidence.findings().audit


def _class_names(classes: Sequence[Any] | None, n_classes: int) -> np.ndarray:
    names = np.arange(n_classes) if classes is None else to_array(classes)
    if names.shape != (n_classes,) or len(set(names.tolist())) != n_classes:
        raise InputError(f"classes must be {n_classes} distinct names, one for each class or tag, got {classes}")
    return names
