"""What `raoloss evaluate` scores: a saved model, or a file of any model's predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.preprocessing import normalize

from raoloss.audit.findings import Grouping
from raoloss.audit.target import Target, target_class
from raoloss.cells.names import listing
from raoloss.checks.likeness import alike_in_table
from raoloss.classifier.model import Model
from raoloss.errors import InputError, naming
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.progress import Progress
from raoloss.review.evidence_file import StoredRun, read_run, read_settings
from raoloss.tables.file import SUFFIXES
from raoloss.tables.labels.column import meant_class
from raoloss.tables.predictions import read_predictions
from raoloss.workflow.evaluation.seen_rows import TrainingRows, notes_on_seen
from raoloss.workflow.job import Job
from raoloss.workflow.outputs import EVIDENCE, MODEL, checksum
from raoloss.workflow.reading.data import LabelledData
from raoloss.workflow.reading.for_model import parsed_for


def is_predictions(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith(sum(SUFFIXES.values(), (".npy",)))


@dataclass(frozen=True, eq=False)
class Contender:
    target: Target
    """With the model's classes or tags, as the data spells them."""
    predictions: np.ndarray
    prior: np.ndarray
    """The predictions without any class weights."""
    notes: list[str]
    features: Features | None = None
    is_seen: np.ndarray | None = None
    """A mask of the rows that the model is known to have trained on."""

    @property
    def texts(self) -> np.ndarray:
        return self.target.texts(self.target.decide(self.predictions))


def from_file(path: str, data: LabelledData) -> Contender:
    names, predictions = read_predictions(path, data.labels, data.records, may_be_labels=True)
    target = target_class(data.labels.kind)(names=tuple(names))
    with naming(path):
        predictions = target.checked(predictions)
    return Contender(target, predictions, predictions, [])


class SavedModel:
    """A model beside the rows that it is to predict. Making one refuses rows that it cannot read."""

    def __init__(self, path: str, model: Model, schema: Schema, job: Job, data: LabelledData) -> None:
        self.path, self.model, self.schema = Path(path), model, schema
        self.parsed, self._notes = parsed_for(schema, data.table, data.all_others, job)
        self._target = replace(model.target, names=_spelled_as_in(data, list(map(str, model.target.names))))

    @property
    def grouping(self) -> Grouping:
        return Grouping(alike := alike_in_table(self.parsed, self.schema), alike)

    @cached_property
    def fitted_on(self) -> StoredRun | None:
        """The training rows, with their features. Only the model's own folder has those."""
        settings = read_settings(self.path.with_name(EVIDENCE)) if self.path.name == MODEL else {}
        # A folder of 0.3 has no checksum of its model, and that of a large file has other rows than the training rows.
        if settings and settings.get("model_sha256") in (None, checksum(self.path)) and not settings.get("is_chosen"):
            run = read_run(self.path.with_name(EVIDENCE))
            return None if run.features is None else run
        return None

    def predict(self, progress: Progress) -> Contender:
        model, run = self.model, self.fitted_on
        features = model.reader.features(self.parsed, progress)
        if run and run.features is not None:
            predictions, is_seen = TrainingRows(model, run.evidence, run.features).predict(features)
            notes = notes_on_seen(is_seen)
        else:
            predictions, is_seen = model.probabilities_from(features), np.zeros(len(features), bool)
            why = f"the folder of {self.path.name} does not hold the files of its fit"
            notes = [f"The check for training rows was skipped, since {why}. If there are any, they flatter the model."]
        prior = unweighted(model, predictions)
        return Contender(self._target, predictions, prior, [*notes, *self._notes], features, is_seen)


def unweighted(model: Model, predictions: np.ndarray) -> np.ndarray:
    """The model's `predictions` without any class weights."""
    return predictions if model.class_weights is None else normalize(predictions / model.class_weights, "l1")


def _spelled_as_in(data: LabelledData, known: list[str]) -> tuple[str, ...]:
    """A model's classes or tags, as the data spells them."""
    used = data.labels.names_used(data.labels.texts)
    spelled = {meant_class(name, known): name for name in sorted(used)} | {name: name for name in used}
    if known and used and not spelled.keys() & set(known):
        raise InputError(f"{data.table.name}: None of its labels is a class of the model, which has {listing(known)}.")
    return tuple(spelled.get(name, name) for name in known)
