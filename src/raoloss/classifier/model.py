"""A fitted model: all that prediction needs, and all that a model file holds. It runs on NumPy alone."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from raoloss.audit.target import Target
from raoloss.classifier import model_file
from raoloss.classifier.baseline import Baseline
from raoloss.classifier.predictors import log_softmax
from raoloss.classifier.reader import Reader, Table
from raoloss.errors import InputError
from raoloss.features.featurizer import Featurizer
from raoloss.features.matrices import Features
from raoloss.features.schema import Schema
from raoloss.labels.codes import to_array
from raoloss.stored.first_schema import stored_schema

_ROWS_PER_PREDICTION = 20_000
_LEAST_LEAD = 1e-3  # so that it still shows when the probabilities are rounded


@dataclass(frozen=True, eq=False)
class Model:
    target: Target
    reader: Reader
    predictor: Any
    """For classes a `Predictor`. That of another kind of target has `predict`, which gives its predictions."""
    parameters: dict[str, Any]
    """Those of the estimator's arguments that are plain values."""
    class_weights: Any = None
    """Only classes have them."""
    calibration: np.ndarray | None = None
    """[predicted, label]: how often a row of each predicted class has each label. The first formats had none."""
    source: Callable[[Any], Any] | None = None
    """Gives what the user's own estimators read, if there are any."""
    baseline: Baseline | None = None
    """The first formats had none."""
    had_ignored_columns: bool = False
    """Whether `raoloss fit` was told to --ignore any. Their names are not kept."""

    @property
    def classes(self) -> np.ndarray:
        return to_array(self.target.names)

    @property
    def schema(self) -> Schema | None:
        return self.reader.featurizer.schema if self.reader.featurizer else None

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.probabilities(self.reader.table(X), self.source(X) if self.source else None)

    def probabilities(self, table: Table, source: Any = None) -> np.ndarray:
        """The target's predictions, (rows, k), for a table that the schema has parsed."""
        chunks = []
        for rows in _chunks(table.shape[0]):
            features = replace(self.reader.features(table[rows]), source=None if source is None else source[rows])
            chunk = self._uncalibrated(features)
            chunks.append(chunk if self.calibration is None else _calibrated(chunk, self.calibration))
        return self._joined(chunks)

    def probabilities_from(self, features: Features) -> np.ndarray:
        """Without the calibration, and so as an audit needs them: as if all that looks like noise were noise."""
        return self._joined([self._uncalibrated(features[rows]) for rows in _chunks(len(features))])

    def _joined(self, chunks: list[np.ndarray]) -> np.ndarray:
        return np.concatenate(chunks) if chunks else np.empty((0, len(self.classes)))

    def _uncalibrated(self, features: Features) -> np.ndarray:
        if self.class_weights is None:
            return self.predictor.predict(features)
        return np.exp(log_softmax(self.predictor.log_proba(features) + np.log(self.class_weights)))

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.source:
            raise InputError(
                "A model file holds plain data and never a pickle, so it cannot store the estimators that you passed. "
                "Fit without estimators= to save one, or pickle this classifier yourself."
            )
        reader = self.reader
        state = {
            "parameters": self.parameters,
            **model_file.target_to_state(self.target),
            "class_weights": self.class_weights,
            "calibration": self.calibration,
            "baseline": self.baseline and vars(self.baseline),
            "had_ignored_columns": self.had_ignored_columns,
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
        if featurizer := state["featurizer"]:
            featurizer = replace(Featurizer.from_state(featurizer), schema=stored_schema(featurizer["schema"]))
        return cls(
            model_file.stored_target(state),
            Reader(state["n_features"], state["feature_names"], featurizer, state["sparse_scale"]),
            model_file.predictor_from_state(state["predictor"]),
            state["parameters"],
            state["class_weights"],
            state["calibration"],
            baseline=Baseline(**state["baseline"]) if state.get("baseline") else None,
            had_ignored_columns=state.get("had_ignored_columns", False),
        )


def _chunks(n_rows: int) -> list[slice]:
    return [slice(start, start + _ROWS_PER_PREDICTION) for start in range(0, n_rows, _ROWS_PER_PREDICTION)]


def _calibrated(probabilities: np.ndarray, calibration: np.ndarray) -> np.ndarray:
    """Their product, moved towards the likeliest class as far as it takes for that class to stay the likeliest."""
    product, is_best = probabilities @ calibration, probabilities.argmax(axis=1)[:, None] == np.arange(len(calibration))
    deficit = np.where(is_best, 0, product).max(axis=1) - product[is_best] + _LEAST_LEAD
    product[is_best] += deficit.clip(0)
    return product / product.sum(axis=1, keepdims=True)
