"""The audit of a training run, from the criterion's memory."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from raoloss.audit.answers import Answers
from raoloss.audit.evidence import Evidence, Grouping
from raoloss.audit.inference import Inference
from raoloss.audit.result import LabelAudit
from raoloss.audit.scores import Scores, posterior
from raoloss.correction.beliefs import Beliefs
from raoloss.correction.correctors import RowCorrector
from raoloss.correction.ledger import NO_LABEL
from raoloss.errors import InputError
from raoloss.labels.codes import MISSING, to_array
from raoloss.labelspace.space import LabelSpace

# Smoothed targets flatten the predictions, and averaging does so again.
_SHARPNESS = 3


@dataclass(frozen=True, eq=False, repr=False)
class TrainingAudit(LabelAudit):
    """A `LabelAudit` with an entry for each row number. A row that was ignored, or never came, has an empty label."""

    memorising_since: int | None = None
    """The epoch, from 1, by whose end the network was learning single rows' labels by heart; None if it is not."""

    def __repr__(self) -> str:
        if self.memorising_since is None:
            return f"{super().__repr__()[:-1]}, no memorising seen)"
        return f"{super().__repr__()[:-1]}, the network began to memorise in epoch {self.memorising_since})"


def audit_training(corrector: RowCorrector, classes: Sequence[Any] | None, space: LabelSpace | None) -> TrainingAudit:
    given = corrector.ledger.labels
    if (given == NO_LABEL).all():
        raise InputError("there is nothing to audit yet: train with the criterion first")
    labels = np.where(given == NO_LABEL, MISSING, given).astype(np.intp)
    table: Any = _Sharpened(corrector.beliefs)
    scores, grouping = Scores.from_probabilities(table, labels), Grouping.none(len(labels))
    # `weigh_labels` would take these in-sample scores for a sign of clean labels, so the noise is the criterion's.
    latest = copy.copy(corrector)  # an audit must not change the run
    latest.noise, latest.generalisation = copy.deepcopy((corrector.noise, corrector.generalisation))
    latest.estimate(None if space is None else space.similarity)
    log_likelihood = latest.noise.log_likelihood(
        torch.from_numpy(labels.clip(0)), _SHARPNESS, torch.from_numpy(scores.classes.T).long()
    )
    beliefs = scores.beliefs()
    chances = posterior(beliefs, np.where(labels == MISSING, 1, log_likelihood.softmax(1).numpy().T))
    signal = latest.generalisation.chance_of_signal.item()
    chances = np.where(labels == MISSING, chances, signal * chances + (1 - signal) * scores.is_given)
    names = _class_names(classes, space, scores.n_classes)
    evidence = Evidence(names, scores, beliefs, chances.astype(np.float32), signal, grouping)
    audit = Inference(evidence, Answers()).audit
    return TrainingAudit(**vars(audit), memorising_since=int(corrector.memorising_since) or None)


class _Sharpened:
    """The beliefs as an array that is made slice by slice, as the whole may not fit in memory."""

    def __init__(self, beliefs: Beliefs) -> None:
        self._beliefs, self.shape = beliefs, beliefs.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return self._beliefs[rows].pow(_SHARPNESS).numpy()


def _class_names(classes: Sequence[Any] | None, space: LabelSpace | None, n_classes: int) -> np.ndarray:
    if classes is None:
        return np.arange(n_classes) if space is None else to_array(list(space.classes))
    names = to_array(classes)
    if names.shape != (n_classes,) or len(set(names.tolist())) != n_classes:
        raise InputError(
            f"classes must be {n_classes} distinct names, one for each column of the logits, got {classes}"
        )
    return names
