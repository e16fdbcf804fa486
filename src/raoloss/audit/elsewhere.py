"""Judge labels by a classifier that was trained on other labels. It can also show that most of a class is wrong."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from raoloss.audit.evidence import weigh_labels
from raoloss.audit.findings import Evidence, Grouping
from raoloss.audit.scores import Scores
from raoloss.labels.annotations import Annotations
from raoloss.labels.codes import MISSING


def weigh_test_labels(
    given: np.ndarray | Annotations, known: Sequence[str], prior: np.ndarray, grouping: Grouping
) -> Evidence:
    """`prior` has the model's probabilities of the true class, for the classes that are `known` to it."""
    labels = given.labels if isinstance(given, Annotations) else given
    names = np.array([*known, *sorted(set(labels.tolist()) - {*known, None})], dtype=object)
    votes = given.votes(names, len(prior)) if isinstance(given, Annotations) else None
    codes = pd.Index(names).get_indexer(labels) if votes is None else votes.majority
    is_known = (codes != MISSING) & (codes < prior.shape[1])
    prior = np.pad(prior, [(0, 0), (0, len(names) - prior.shape[1])])
    evidence = weigh_labels(
        names,
        Scores.from_probabilities(prior, codes),
        grouping,
        usable=is_known,
        familiarity=is_known,
        features=np.sqrt(prior, dtype=np.float32),  # these predict the labels even where two classes have swapped names
        votes=votes,
        trained_elsewhere=True,
    )
    # Labels of one class cannot show that the model knows anything.
    return replace(evidence, signal=1.0) if len(set(codes.tolist()) - {MISSING}) == 1 else evidence
