"""Rows that the model was trained on. It would vouch for their labels, and they would flatter it."""

from functools import cached_property

import numpy as np
import pandas as pd

from raoloss.audit.findings import Evidence
from raoloss.classifier.model import Model
from raoloss.features.matrices import Features


class TrainingRows:
    """`evidence` and `features` are of the model's own fit."""

    def __init__(self, model: Model, evidence: Evidence, features: Features) -> None:
        self.model, self.evidence, self._features = model, evidence, features
        self._columns = pd.Index(evidence.target.names).map(str).get_indexer(pd.Index(model.classes).map(str))

    @cached_property
    def _rows(self) -> pd.Series:
        """One labelled row for each digest. Among few different rows, equal ones are a coincidence, and none counts."""
        rows = pd.Series(np.arange(len(self._features)), _digests(self._features))[self.evidence.labelled]
        return rows[~rows.index.duplicated() & (2 * rows.index.nunique() >= len(rows))]

    def predict(self, features: Features) -> tuple[np.ndarray, np.ndarray]:
        """The model's predictions, with the fit's out-of-fold ones for rows that it has seen, and a mask of those."""
        found = self._rows.reindex(_digests(features), fill_value=-1).to_numpy()
        predictions, unseen = self.model.probabilities_from(features), self.evidence.out_of_fold(found[found >= 0])
        if self.model.class_weights is not None:
            unseen = unseen[:, self._columns] * self.model.class_weights
            unseen /= unseen.sum(axis=1, keepdims=True)
        predictions[found >= 0] = unseen
        return predictions, found >= 0


def notes_on_seen(is_seen: np.ndarray) -> list[str]:
    note = (
        f"Test rows with the same features as a training row: {is_seen.sum():,} of {len(is_seen):,}. So that copies do "
        "not flatter the model, these were scored by the out-of-fold predictions of its fit."
    )
    return [note] if is_seen.any() else []


def _digests(features: Features) -> np.ndarray:
    """The dense part is summed as integers, since the rounding of a product of floats may vary with the batch."""
    rng = np.random.default_rng(0)
    terms = features.sparse.sorted_indices() @ rng.standard_normal(features.sparse.shape[1])
    bits = np.ascontiguousarray(features.dense, np.float32).view(np.uint32)
    dense = np.einsum("rc,c->r", bits, rng.integers(2**64, size=bits.shape[1], dtype=np.uint64))
    return dense ^ pd.util.hash_array(terms)
