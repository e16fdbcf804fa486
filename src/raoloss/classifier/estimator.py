"""The scikit-learn face of the stages in `fitting`."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from raoloss.classifier import inputs
from raoloss.classifier.model import Model
from raoloss.features.schema import Schema
from raoloss.progress import Progress, silent

if TYPE_CHECKING:
    from torch import nn

    from raoloss.classifier.fitting import Fitted
    from raoloss.labelspace import LabelSpace
    from raoloss.review import Review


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
        loss: "str | nn.CrossEntropyLoss" = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        label_space: "LabelSpace | None" = None,
        encoder: str | None = None,
        column_types: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        estimators: Any = None,
        cv: Any = None,
        n_jobs: int | None = None,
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
        self.estimators = estimators
        self.cv = cv
        self.n_jobs = n_jobs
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

        `y` may also be `Annotations`, or soft labels of shape (rows, classes). `verified` is then no mask: it has the
        checked label of each row, or None.
        """
        from raoloss.classifier.fitting import fit_model  # it imports torch, which prediction does without
        from raoloss.classifier.supervision import Supervision

        given = Supervision.of(y, inputs.as_table(X).shape[0], review, verified, random_sample, original_labels)
        return self.with_fitted(fit_model(self, X, y, given, sample_weight, groups, progress))

    def with_fitted(self, fitted: "Fitted") -> Self:
        """Take on the result of `fit_model`, for a caller that runs it itself to keep the rows' features."""
        self.audit_, self.trials_ = fitted.audit, fitted.trials
        self.notes_, self.grouped_by_ = fitted.rows.screening.notes, fitted.rows.grouped_by
        return self._with_model(fitted.model)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each *true* class, in the order of `classes_`."""
        check_is_fitted(self)
        return self._model.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def schema_(self) -> Schema | None:
        check_is_fitted(self)
        return self._model.schema

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which `raoloss.load` reads. It holds no training rows, and so no audit."""
        check_is_fitted(self)
        self._model.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _with_model(self, model: Model) -> Self:
        self._model, self.classes_, reader = model, model.classes, model.reader
        self.n_features_in_ = reader.n_features
        self.__dict__.pop("feature_names_in_", None)
        if reader.feature_names is not None:
            self.feature_names_in_ = np.array(reader.feature_names, dtype=object)
        return self


def load(path: str | os.PathLike[str]) -> RobustClassifier:
    """Read a model that `RobustClassifier.save` or `raoloss fit` wrote. It predicts on the CPU."""
    model = Model.load(path)
    return RobustClassifier(**model.parameters).set_params(device="cpu")._with_model(model)
