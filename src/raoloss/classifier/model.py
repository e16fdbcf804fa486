"""A fitted model: all that prediction needs, and all that a model file holds. It runs on NumPy alone."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax

from raoloss.classifier import model_file
from raoloss.classifier.predictors import Predictor
from raoloss.classifier.reader import Reader, Table
from raoloss.features.featurizer import Featurizer
from raoloss.features.schema import Schema

_ROWS_PER_PREDICTION = 20_000


@dataclass(frozen=True, eq=False)
class Model:
    classes: np.ndarray
    reader: Reader
    predictor: Predictor
    class_weights: np.ndarray
    parameters: dict[str, Any]
    """Those of the classifier's arguments that are plain values."""

    @property
    def schema(self) -> Schema | None:
        return self.reader.featurizer.schema if self.reader.featurizer else None

    def probabilities(self, table: Table) -> np.ndarray:
        """(rows, classes), for a table that `reader.table` or the schema has parsed."""
        chunks = [np.empty((0, len(self.classes)))]
        for start in range(0, table.shape[0], _ROWS_PER_PREDICTION):
            features = self.reader.features(table[start : start + _ROWS_PER_PREDICTION])
            chunks.append(softmax(self.predictor.log_proba(features) + np.log(self.class_weights), axis=1))
        return np.concatenate(chunks)

    def save(self, path: str | os.PathLike[str]) -> None:
        reader = self.reader
        state = {
            "parameters": self.parameters,
            "classes": model_file.classes_to_state(self.classes),
            "class_weights": self.class_weights,
            "n_features": reader.n_features,
            "feature_names": reader.feature_names,
            "featurizer": reader.featurizer.to_state() if reader.featurizer else None,
            "sparse_scale": reader.sparse_scale,
            "predictor": model_file.predictor_to_state(self.predictor),
        }
        model_file.write_model(path, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        state = model_file.read_model(path)
        featurizer = Featurizer.from_state(state["featurizer"]) if state["featurizer"] else None
        return cls(
            model_file.classes_from_state(state["classes"]),
            Reader(state["n_features"], state["feature_names"], featurizer, state["sparse_scale"]),
            model_file.predictor_from_state(state["predictor"]),
            state["class_weights"],
            state["parameters"],
        )
