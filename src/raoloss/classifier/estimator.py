"""The scikit-learn face of the method in `learning`."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from torch import nn

from raoloss.audit.evidence import weigh_labels
from raoloss.audit.inference import Inference
from raoloss.audit.row_kernel import RowKernel
from raoloss.audit.scores import Scores
from raoloss.classifier import inputs, model_file
from raoloss.classifier.folds import make_folds
from raoloss.classifier.learning import calibrated, learn, learn_from_answers
from raoloss.classifier.method import Method
from raoloss.classifier.predictors import Predictor
from raoloss.classifier.problem import Problem
from raoloss.classifier.reader import Reader, read_rows
from raoloss.classifier.screening import ColumnWarning
from raoloss.classifier.supervision import Supervision
from raoloss.errors import InputError
from raoloss.features.featurizer import Featurizer
from raoloss.features.schema import Schema
from raoloss.labels.codes import MISSING, encode
from raoloss.labelspace import LabelSpace
from raoloss.progress import Progress, silent
from raoloss.training.trainer import usable_device

if TYPE_CHECKING:
    from raoloss.review import Review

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
        Overrides how columns are used: "number", "category", "date", "text", "image", "vector" or "ignored".
    decimal, date_order
        "." or ","; "dmy" or "mdy". Needed only where numbers or dates written as text are ambiguous.
    cv
        A number of folds, or a scikit-learn splitter. Copies of a row, and the rows of a group, stay in one fold.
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
    notes_, grouped_by_
        Sentences on the columns that were left out, and the names of the keys whose rows were kept in one fold.
    """

    def __init__(
        self,
        *,
        loss: str | nn.CrossEntropyLoss = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        label_space: LabelSpace | None = None,
        encoder: str | None = None,
        column_types: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        cv: Any = None,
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
        self.cv = cv
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        review: "Review | None" = None,
        verified: Any = None,
        random_sample: Any = None,
        original_labels: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn from `X` (a frame, an array, a sparse matrix or a list of texts) and labels `y`, some maybe empty.

        `groups` has a key for each row, such as its customer; rows that share one stay in one fold.
        `review` holds a person's answers, with `y` as it was first given.

        In place of a review, `verified` masks the rows whose label in `y` a person has checked. `random_sample` masks
        the rows that were drawn at random; by default the verified rows are taken to be, unless they differ from the
        others. `original_labels` are the labels before checking, which show what kinds of row were wrong.
        """
        usable_device(self.device)
        table = inputs.as_table(X)
        labels = inputs.label_column(y, table.shape[0])
        if review is None:
            given = Supervision.from_verified(labels, verified, random_sample, original_labels)
        elif verified is None and random_sample is None and original_labels is None:
            given = Supervision.from_review(labels, review)
        else:
            raise InputError("review= holds the answers, so it takes no verified=, random_sample= or original_labels=")
        classes, weights = given.classes, inputs.row_weights(sample_weight, given.labels != MISSING)
        space = self.label_space.reordered(classes.tolist()) if self.label_space else None
        method = Method.of(self.loss, space, pretrained=self.encoder is not None)
        class_weights, seed = self._chosen_class_weights(classes), self._seed()

        options = {name: getattr(self, name) for name in ("column_types", "decimal", "date_order", "encoder", "device")}
        name = str(getattr(y, "name", None) or "")
        rows = read_rows(X, given.labels, classes, label_name=name, groups=groups, progress=progress, **options)
        for note in rows.screening.notes:
            warnings.warn(note, ColumnWarning, stacklevel=2)
        folds = make_folds(self.cv, table, given.labels, rows.grouping.groups, weights > 0, seed)
        problem = Problem(rows.features, given.labels, len(classes), weights, folds, seed, self.device)
        ensemble = learn(problem, method, progress)

        beliefs = np.exp(ensemble.out_of_fold())
        given = given.completed(beliefs, ensemble.transition)
        evidence, support = weigh_labels(
            classes,
            Scores.from_probabilities(beliefs, given.labels),
            rows.grouping,
            usable=weights > 0,
            features=rows.features.matrix(),
            similarity=method.similarity,
            index=next((one.index for one in (X, y) if isinstance(one, pd.DataFrame | pd.Series)), None),
        )
        evidence = replace(evidence, lost_bounds=given.lost_bounds, read_features=rows.reader)
        if len(given.answers.rows):
            inference = Inference(
                evidence, given.answers, RowKernel(evidence, rows.features.dense, rows.features.sparse)
            )
            ensemble = learn_from_answers(problem, method, ensemble, inference, progress)
        else:
            inference, ensemble = Inference(evidence, given.answers), calibrated(problem, ensemble, support)

        self.audit_, self.trials_ = inference.audit, ensemble.trials(problem)
        self.notes_, self.grouped_by_ = rows.screening.notes, rows.grouped_by
        if class_weights is None:
            class_weights = 1 / (self.audit_.class_prior + 1 / len(labels))
        return self._with_model(classes, rows.reader, ensemble.predictor, class_weights)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each *true* class, in the order of `classes_`."""
        check_is_fitted(self)
        table = self._reader.table(X)
        chunks = [np.empty((0, len(self.classes_)))]
        for start in range(0, table.shape[0], _ROWS_PER_PREDICTION):
            features = self._reader.features(table[start : start + _ROWS_PER_PREDICTION])
            chunks.append(softmax(self._predictor.log_proba(features) + np.log(self._class_weights), axis=1))
        return np.concatenate(chunks)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def schema_(self) -> Schema | None:
        check_is_fitted(self)
        return self._reader.featurizer.schema if self._reader.featurizer else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `raoloss.load` reads. It holds no training rows, and so no audit."""
        check_is_fitted(self)
        plain, reader = str | int | float | None, self._reader
        state = {
            "parameters": {name: value for name, value in self.get_params(False).items() if isinstance(value, plain)},
            "classes": model_file.classes_to_state(self.classes_),
            "class_weights": self._class_weights,
            "n_features": reader.n_features,
            "feature_names": reader.feature_names,
            "featurizer": reader.featurizer.to_state() if reader.featurizer else None,
            "sparse_scale": reader.sparse_scale,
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

    def _with_model(self, classes: np.ndarray, reader: Reader, predictor: Predictor, class_weights: np.ndarray) -> Self:
        self.classes_, self._reader, self._predictor, self._class_weights = classes, reader, predictor, class_weights
        self.n_features_in_ = reader.n_features
        self.__dict__.pop("feature_names_in_", None)
        if reader.feature_names is not None:
            self.feature_names_in_ = np.array(reader.feature_names, dtype=object)
        return self


def load(path: str | os.PathLike[str]) -> RobustClassifier:
    """Read a model that `RobustClassifier.save` or `raoloss fit` wrote. It predicts on the CPU."""
    state = model_file.read_model(path)
    featurizer = Featurizer.from_state(state["featurizer"]) if state["featurizer"] else None
    return RobustClassifier(**state["parameters"] | {"device": "cpu"})._with_model(
        model_file.classes_from_state(state["classes"]),
        Reader(state["n_features"], state["feature_names"], featurizer, state["sparse_scale"]),
        model_file.predictor_from_state(state["predictor"]),
        state["class_weights"],
    )
