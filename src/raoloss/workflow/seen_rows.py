"""Test rows that the model was trained on, and that would flatter it."""

import numpy as np
import pandas as pd

from raoloss.audit.evidence import Evidence
from raoloss.classifier.model import Model
from raoloss.features.matrices import Features
from raoloss.labels.codes import MISSING


def out_of_sample(
    model: Model, evidence: Evidence, trained_on: Features, features: Features, probabilities: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """The probabilities to go by, and a note on the rows of `features` that the model has seen.

    `evidence` and `trained_on` are of the model's own fit.
    """
    columns = pd.Index(evidence.classes).map(str).get_indexer([str(name) for name in model.classes.tolist()])
    trained = pd.Series(np.arange(len(trained_on)), _row_digests(trained_on))[evidence.scores.labels != MISSING]
    if 2 * trained.index.nunique() < len(trained) or (columns < 0).any():
        return probabilities, []  # with so few different rows, equal ones are a coincidence
    rows = trained[~trained.index.duplicated()].reindex(_row_digests(features), fill_value=-1).to_numpy()
    seen = rows >= 0
    note = f"Test rows that the model was trained on: {seen.sum():,} of {len(seen):,}."
    if seen.mean() <= 0.5:
        return probabilities, [f"{note} They flatter it, and it may hide their wrong labels."] * bool(seen.any())
    out_of_fold = evidence.scores[rows[seen]].by_class(evidence.beliefs[:, rows[seen]])[columns].T
    probabilities[seen] = out_of_fold * model.class_weights
    note += " So that they do not flatter it, they were scored by the out-of-fold probabilities of its fit."
    return probabilities / probabilities.sum(axis=1, keepdims=True), [note]


def _row_digests(features: Features) -> np.ndarray:
    terms = features.sparse.sorted_indices() @ np.random.default_rng(0).standard_normal(features.sparse.shape[1])
    return pd.util.hash_pandas_object(pd.DataFrame(features.dense).assign(terms=terms), index=False).to_numpy()
