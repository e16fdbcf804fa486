"""The scikit-learn face of the method in `learning`."""

import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from raoloss.classifier import inputs, model_file
from raoloss.classifier.learning import Method, learn
from raoloss.classifier.predictors import Predictor
from raoloss.classifier.problem import Problem
from raoloss.classifier.trials import trial_table
from raoloss.classifier.verified import conclude
from raoloss.errors import InputError
from raoloss.features.featurizer import Features, Featurizer
from raoloss.features.schema import Schema
from raoloss.labels.codes import MISSING, encode
from raoloss.labelspace import LabelSpace
from raoloss.losses.modules import Loss
from raoloss.progress import Progress, silent
from raoloss.training.trainer import usable_device

_ROWS_PER_PREDICTION = 20_000


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A classifier for data with wrong labels, which also says which labels those are.

    Parameters
    ----------
    loss
        "auto" tries several losses and models. A loss's name or module trains every model with that loss alone.
    class_weight
        "balanced", or a weight for each class, by which its predicted probability is multiplied.
    label_space
        Which classes are alike. Training then uses the curved Fisher–Rao loss too.
    encoder
        A pretrained model for text or image columns: its name on the Hugging Face hub, or its folder.
    column_types
        Overrides how columns are used: "number", "category", "date", "text", "image" or "ignored".
    decimal, date_order
        "." or ","; "dmy" or "mdy". Needed only where numbers or dates written as text are ambiguous.
    device
        Where the networks train, such as "cuda".
    random_state
        The same seed and number of threads give the same model.

    Attributes
    ----------
    classes_
        The sorted classes, in the order of `predict_proba`'s columns.
    audit_
        The `LabelAudit` of the training labels. A model file does not hold it.
    trials_
        The models and losses that were tried, how each did out of fold, and its weight in the final model.
    schema_
        How each column was used, and why.
    """

    def __init__(
        self,
        *,
        loss: str | Loss = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        label_space: LabelSpace | None = None,
        encoder: str | None = None,
        column_types: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.loss = loss
        self.class_weight = class_weight
        self.label_space = label_space
        self.encoder = encoder
        self.column_types = column_types
        self.decimal = decimal
        self.date_order = date_order
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        verified: Any = None,
        random_sample: Any = None,
        original_labels: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn from `X` (a frame, an array, a sparse matrix or a list of texts) and labels `y`, some maybe empty.

        `verified` masks the rows whose label in `y` a person has checked. `random_sample` masks those of them that
        were drawn at random; by default all are taken to be, unless they differ from the other rows.
        `original_labels` are the labels before checking, which make the sample's noise rate more exact.
        """
        usable_device(self.device)
        table = inputs.as_table(X)
        n_rows = table.shape[0]
        classes, labels = inputs.encode_classes(inputs.label_column(y, n_rows))
        weights = inputs.row_weights(sample_weight, labels != MISSING)
        checked = inputs.row_mask(verified, n_rows, "verified") & (labels != MISSING)
        sample = None if random_sample is None else inputs.row_mask(random_sample, n_rows, "random_sample") & checked
        original = None
        if original_labels is not None:
            original = pd.Index(classes, dtype=object).get_indexer(
                inputs.label_column(original_labels, n_rows, "original_labels").astype(object)
            )
        space = self.label_space.reordered(classes.tolist()) if self.label_space else None
        method = Method.of(self.loss, space, pretrained=self.encoder is not None)
        class_weights = self._chosen_class_weights(classes)

        self._learn_columns(X, table, len(classes), progress)
        features = self._features(table, progress)
        if not features.dense.shape[1] and not features.sparse.shape[1]:
            raise InputError("There is nothing to learn from: no category or word occurs in more than one row.")
        problem = Problem(features, labels, len(classes), weights, checked, self._seed(), self.device)
        outcome = conclude(problem, method, learn(problem, method, progress), sample, original, progress)

        index = next((one.index for one in (X, y) if isinstance(one, pd.DataFrame | pd.Series)), None)
        self.classes_, self.audit_ = classes, outcome.findings.audit(classes, checked, index)
        self.trials_ = trial_table(problem, outcome.trials)
        self._predictor: Predictor = outcome.predictor
        self._class_weights = 1 / (self.audit_.class_prior + 1 / n_rows) if class_weights is None else class_weights
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each *true* class, in the order of `classes_`."""
        check_is_fitted(self)
        table = self._as_fitted(X)
        chunks = [np.empty((0, len(self.classes_)))]
        for start in range(0, table.shape[0], _ROWS_PER_PREDICTION):
            features = self._features(table[start : start + _ROWS_PER_PREDICTION])
            chunks.append(softmax(self._predictor.log_proba(features) + np.log(self._class_weights), axis=1))
        return np.concatenate(chunks)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def schema_(self) -> Schema | None:
        check_is_fitted(self)
        return self._featurizer.schema if self._featurizer else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `raoloss.load` reads. It holds no training rows, and so no audit."""
        check_is_fitted(self)
        plain = str | int | float | None
        state = {
            "parameters": {name: value for name, value in self.get_params(False).items() if isinstance(value, plain)},
            "classes": model_file.classes_to_state(self.classes_),
            "class_weights": self._class_weights,
            "n_features": self.n_features_in_,
            "feature_names": self.feature_names_in_.tolist() if hasattr(self, "feature_names_in_") else None,
            "featurizer": self._featurizer.to_state() if self._featurizer else None,
            "sparse_scale": self._sparse_scale,
            "predictor": model_file.predictor_to_state(self._predictor),
        }
        model_file.write_model(path, state)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_predictor")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _seed(self) -> int:
        if self.random_state is None:  # fresh entropy: NumPy's global generator is not ours to advance
            return int(np.random.default_rng().integers(2**31))
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _chosen_class_weights(self, classes: np.ndarray) -> np.ndarray | None:
        """None if they are to be balanced, which needs the true class sizes."""
        if self.class_weight == "balanced":
            return None
        chosen = self.class_weight or {}
        if not isinstance(chosen, Mapping) or not all(weight > 0 for weight in chosen.values()):
            raise InputError(f"class_weight must be 'balanced' or map classes to positive weights, got {chosen!r}")
        weights = np.ones(len(classes))
        weights[encode(np.array(list(chosen), dtype=object), classes)[1]] = list(chosen.values())
        return weights

    def _learn_columns(
        self, X: Any, table: pd.DataFrame | sparse.csr_matrix, n_classes: int, progress: Progress
    ) -> None:
        self.__dict__.pop("_predictor", None)  # a fit that fails from here on must not leave half a model
        self.__dict__.pop("feature_names_in_", None)
        self.n_features_in_ = table.shape[1]
        if inputs.is_frame(X) and all(isinstance(name, str) for name in table.columns):
            self.feature_names_in_ = np.array(table.columns, dtype=object)
        self._featurizer: Featurizer | None = None
        self._sparse_scale = 1.0
        if sparse.issparse(table):
            self._sparse_scale = inputs.unit_scale(table)
            return
        options = {name: getattr(self, name) for name in ("column_types", "decimal", "date_order", "encoder", "device")}
        self._featurizer = Featurizer.fit(table, **options, n_classes=n_classes, progress=progress)

    def _as_fitted(self, X: Any) -> pd.DataFrame | sparse.csr_matrix:
        """`X` in the form that `fit` saw. A frame's columns are found by name, and an array's by position."""
        table = inputs.as_table(X)
        by_name = inputs.is_frame(X) and hasattr(self, "feature_names_in_")
        if not by_name and table.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {table.shape[1]} features, but RobustClassifier is expecting {self.n_features_in_} features "
                "as input."
            )
        if self._featurizer is None:
            return inputs.as_table(sparse.csr_matrix(table))
        names = [column.name for column in self._featurizer.schema.columns]
        table = pd.DataFrame(table.toarray()) if sparse.issparse(table) else table
        by_name = by_name or (inputs.is_frame(X) and set(map(str, table.columns)) == set(names))
        # Parsed whole, so that every part of it settles on the same spelling of numbers and dates.
        return self._featurizer.schema.parse(table if by_name else table.set_axis(names, axis=1))

    def _features(self, table: pd.DataFrame | sparse.csr_matrix, progress: Progress = silent) -> Features:
        if self._featurizer is None:
            return inputs.sparse_features(table, self._sparse_scale)
        return self._featurizer.transform(table, self.device, progress)


def load(path: str | os.PathLike[str]) -> RobustClassifier:
    """Read a model that `RobustClassifier.save` or `raoloss fit` wrote. It predicts on the CPU."""
    state = model_file.read_model(path)
    model = RobustClassifier(**state["parameters"] | {"device": "cpu"})
    model.classes_ = model_file.classes_from_state(state["classes"])
    model.n_features_in_ = state["n_features"]
    if state["feature_names"] is not None:
        model.feature_names_in_ = np.array(state["feature_names"], dtype=object)
    model._featurizer = Featurizer.from_state(state["featurizer"]) if state["featurizer"] else None
    model._sparse_scale, model._class_weights = state["sparse_scale"], state["class_weights"]
    model._predictor = model_file.predictor_from_state(state["predictor"])
    return model
