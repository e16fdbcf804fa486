"""Judge any row of a large file by a model that has seen neither it, nor a copy of it, nor its group.

The groups are dealt into two halves. A model learns from the sampled rows of each half, and scores the other half.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from raoloss.audit.evidence import Evidence, Grouping, NoiseFit, class_familiarity
from raoloss.audit.scores import Scores, own_rng
from raoloss.classifier import RobustClassifier
from raoloss.classifier.fitting import fit_model
from raoloss.classifier.model import Model
from raoloss.classifier.supervision import Supervision
from raoloss.errors import InputError
from raoloss.features.schema import Schema
from raoloss.labels.codes import to_array
from raoloss.progress import Progress

_FOLDS = 3  # each fold's model scores every row, which is where the time goes


@dataclass(frozen=True, eq=False)
class Judges:
    """Its methods take parsed rows, indexed by their places in the file."""

    classes: Sequence[object]
    labels: np.ndarray
    groups: np.ndarray
    """Like `labels`, a number for each row of the file."""
    models: Sequence[Model] = ()
    familiarity: np.ndarray | None = None
    """(halves, classes + 1): how well the model of each half knows each label."""
    noise: NoiseFit | None = None

    def trained(self, settings: RobustClassifier, schema: Schema, sample: pd.DataFrame, progress: Progress) -> "Judges":
        kinds = {column.name: column.kind for column in schema.used}
        settings = clone(settings).set_params(column_types=kinds, class_weight=None, cv=_FOLDS)
        models, familiarity = [], []
        for half, name in enumerate(("First half", "Second half")):
            rows = sample[self._halves[sample.index] == half]
            labels, groups = self.labels[rows.index], pd.factorize(self.groups[rows.index])[0]
            if len(np.unique(labels)) < 2:
                raise InputError("Half of the groups have only one class, so they cannot judge the others.")
            given = Supervision.from_verified(to_array(self.classes)[labels], None, None, None)
            keys, report = groups if groups.any() else None, _prefixed(progress, name)
            rows = rows.reset_index(drop=True)
            models.append(fit_model(settings, rows, None, given, None, keys, report, is_screened=True).model)
            familiarity.append(class_familiarity(labels, groups, len(self.classes)))
        return replace(self, models=models, familiarity=np.array(familiarity))

    def with_noise(self, drawn: pd.DataFrame) -> "Judges":
        """`drawn` are labelled rows that were drawn at random."""
        return replace(self, noise=NoiseFit.of(self._scores(drawn), self.groups[drawn.index]))

    def evidence(self, rows: pd.DataFrame) -> Evidence:
        """Its classes are numbers. Copies are not joined, since most rows' copies are elsewhere."""
        assert self.noise is not None, "the noise is estimated first"
        assert self.familiarity is not None, "and the models are trained before that"
        scores = self._scores(rows)
        beliefs, chances = self.noise.weigh(scores, self.familiarity[1 - self._halves[rows.index], scores.labels + 1])
        grouping = Grouping(np.arange(len(rows)), pd.factorize(self.groups[rows.index])[0])
        return Evidence(np.arange(len(self.classes)), scores, beliefs, chances, self.noise.signal, grouping)

    def _scores(self, rows: pd.DataFrame) -> Scores:
        probabilities = np.zeros((len(rows), len(self.classes)), np.float32)
        for half, model in enumerate(self.models):
            others = np.flatnonzero(self._halves[rows.index] != half)
            columns = pd.Index(self.classes).get_indexer(model.classes)
            probabilities[np.ix_(others, columns)] = model.probabilities(rows.iloc[others])
        return Scores.from_probabilities(probabilities, self.labels[rows.index].astype(np.intp))

    @cached_property
    def _halves(self) -> np.ndarray:
        n_groups = self.groups.max() + 1
        return own_rng().permutation(np.arange(n_groups) % 2).astype(np.int8)[self.groups]


def _prefixed(progress: Progress, name: str) -> Progress:
    return lambda stage, done: progress(f"{name}: {stage.lower()}", done)
