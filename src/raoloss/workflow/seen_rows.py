"""Rows that the model was trained on. It would vouch for their labels, and they would flatter it."""

import numpy as np
import pandas as pd

from raoloss.audit.evidence import Evidence
from raoloss.classifier.model import Model
from raoloss.features.matrices import Features
from raoloss.labels.codes import MISSING


class TrainingRows:
    """`evidence` and `features` are of the model's own fit."""

    def __init__(self, model: Model, evidence: Evidence, features: Features) -> None:
        self.evidence, self._class_weights = evidence, model.class_weights
        self._columns = pd.Index(evidence.classes).map(str).get_indexer(pd.Index(model.classes).map(str))
        rows = pd.Series(np.arange(len(features)), _row_digests(features))[evidence.scores.labels != MISSING]
        is_telling = 2 * rows.index.nunique() >= len(rows)  # among few different rows, equal ones are a coincidence
        self._rows = rows[~rows.index.duplicated() & is_telling]

    def find(self, features: Features) -> np.ndarray:
        """For each row, a training row with the same features, or −1."""
        return self._rows.reindex(_row_digests(features), fill_value=-1).to_numpy()

    def out_of_fold(self, found: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The model's `probabilities`, with the fit's out-of-fold ones for the rows that `find` has `found`."""
        rows, probabilities = found[found >= 0], probabilities.copy()
        beliefs = self.evidence.scores[rows].by_class(self.evidence.prior[:, rows])[self._columns].T
        probabilities[found >= 0] = beliefs * self._class_weights
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def for_scoring(self, features: Features, probabilities: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """The probabilities by which to score test rows, and a note if the model has seen some of them."""
        found = self.find(features)
        note = f"Test rows that the model was trained on: {np.sum(found >= 0):,} of {len(found):,}."
        if np.mean(found >= 0) <= 0.5:
            return probabilities, [f"{note} They flatter it, and it may hide their wrong labels."] * bool(
                found.max() >= 0
            )
        note += " So that they do not flatter it, they were scored by the out-of-fold probabilities of its fit."
        return self.out_of_fold(found, probabilities), [note]


def _row_digests(features: Features) -> np.ndarray:
    """The dense part is summed as integers, since the rounding of a product of floats may vary with the batch."""
    rng = np.random.default_rng(0)
    terms = features.sparse.sorted_indices() @ rng.standard_normal(features.sparse.shape[1])
    bits = np.ascontiguousarray(features.dense, np.float32).view(np.uint32)
    dense = np.einsum("rc,c->r", bits, rng.integers(2**64, size=bits.shape[1], dtype=np.uint64))
    return dense ^ pd.util.hash_array(terms)
