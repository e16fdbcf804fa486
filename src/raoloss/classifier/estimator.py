"""The scikit-learn face of the stages in `fitting`."""

import os
from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from raoloss.classifier import inputs
from raoloss.classifier.model import Model
from raoloss.features.schema import Schema
from raoloss.labels.annotations import index_of
from raoloss.labels.tag_forms import are_tags
from raoloss.progress import Progress, silent

if TYPE_CHECKING:
    from torch import nn

    from raoloss.classifier.fitting import Fitted
    from raoloss.labelspace import LabelSpace
    from raoloss.losses.modules import Loss
    from raoloss.review import Review


class RobustEstimator(BaseEstimator):
    """What the classifier and the regressor share."""

    def with_fitted(self, fitted: "Fitted") -> Self:
        """Take on the result of `fit_model`, for a caller that runs it itself to keep the rows' features."""
        self.audit_, self.trials_ = fitted.audit, fitted.trials
        self.notes_, self.grouped_by_ = fitted.rows.notes, fitted.rows.grouped_by
        return self._with_model(fitted.model)

    @property
    def schema_(self) -> Schema | None:
        """How each column was used, and why. None for a wide sparse matrix."""
        check_is_fitted(self)
        return self._model.schema

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file to `path`, for `raoloss.load`. It holds no training rows, and so no audit."""
        check_is_fitted(self)
        self._model.save(path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _with_model(self, model: Model) -> Self:
        self._model, reader = model, model.reader
        self.n_features_in_ = reader.n_features
        self.__dict__.pop("feature_names_in_", None)
        if reader.feature_names is not None:
            self.feature_names_in_ = np.array(reader.feature_names, dtype=object)
        return self


class RobustClassifier(ClassifierMixin, RobustEstimator):
    """A classifier for data with wrong labels, which also says which labels those are.

    It trains networks and trees on each of a few folds, estimates the noise from their out-of-fold predictions, trains
    again through that noise, and pools the models that help.

    Args:
        loss: With "auto", quick models train with the Fisher–Rao loss, later ones with forward-corrected cross entropy,
            and trees join them. A loss's name or module trains networks with that loss alone.
        class_weight: "balanced", or a weight for each class, by which the odds of predicting it are multiplied.
        label_space: Which classes are alike. Training then uses the curved Fisher–Rao loss too. If `y` is an ordered
            pandas Categorical, the default is `LabelSpace.from_order` of its classes.
        encoder: With "auto", each column of prose or images goes through a pretrained model that suits it, which is
            downloaded once. Or one model's name on the Hugging Face hub, or its folder; or None for n-grams alone.
        finetune: Whether to train the text encoder's last layers too, with `SelfCorrectingLoss`. It takes minutes.
        column_types: Overrides how columns are used, by name: "number", "category", "date", "text", "image", "vector"
            or "ignored".
        decimal: "." or ",". It is needed only where numbers that are written as text are ambiguous.
        date_order: "dmy" or "mdy". It is needed only where dates that are written as text are ambiguous.
        estimators: Your own scikit-learn classifiers or pipelines, as a list, or as (name, estimator) pairs. Clones of
            them are fitted on each fold and join the pool. A classifier that has them cannot `save`.
        cv: A number of folds, or a scikit-learn splitter. The default is 5, or 3 above 10,000 rows. Copies of a row,
            and the rows of a group, stay in one fold.
        n_jobs: How many of the learners and batches of embeddings joblib runs at once; −1 for all that it can.
        device: Where an encoder runs and is fine-tuned, such as "cuda". The other learners always train on the CPU.
        random_state: The same seed and number of threads give the same model.

    Attributes:
        audit_ (raoloss.LabelAudit): Which training labels are probably wrong. A model file does not hold it.
        trials_ (pandas.DataFrame): The models that were tried, how each did out of fold, and its weight in the pool.
        notes_ (list[str]): Sentences on the columns that were left out, all but decide the label, or lack an encoder.
        grouped_by_ (list[str]): The names of the keys whose rows were kept in one fold.

    References:
        Forward correction and anchor points: Patrini et al., *Making Deep Neural Networks Robust to Label Noise*, 2017.
    """

    def __init__(
        self,
        *,
        loss: "str | Loss | nn.CrossEntropyLoss" = "auto",
        class_weight: str | Mapping[Any, float] | None = None,
        label_space: "LabelSpace | None" = None,
        encoder: str | None = "auto",
        finetune: bool = False,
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
        self.finetune = finetune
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
        """Learn from labels of which some may be wrong or empty, and audit them.

        Args:
            X: A pandas or polars frame, a Hugging Face `Dataset`, an array or a sparse matrix of shape (rows, columns);
                or a list of texts or of dicts.
            y: The labels, (rows,); or `Annotations`; or soft labels, (rows, classes). A `ClassLabel` gives its names.
                Or tags: a list or set of names a row, or a matrix (rows, tags) of 0 and 1 that is not one-hot.
            sample_weight: Each row's weight in training and in every choice that is made out of fold, (rows,).
            groups: A key for each row, such as its customer, or a frame of keys. Rows that share one stay in one fold.
            review: A person's answers. `y` must then be as it was first given.
            verified: In place of a review, a mask (rows,) of the labels in `y` that a person has checked. With
                annotations or soft labels it is no mask: it has each row's checked label, or None.
            random_sample: A mask (rows,) of the rows that were drawn at random for checking. With it and
                `original_labels`, the verified rows measure the noise rate.
            original_labels: The labels before checking, (rows,). They show what kinds of row were wrong.
            progress: Is called with the name of a stage and the share of it that is done.

        Returns:
            The fitted classifier.
        """
        from raoloss.classifier.fitting import fit_model  # it imports torch, which prediction does without
        from raoloss.classifier.supervision import Supervision

        X, y = inputs.plain(X, y), inputs.plain_labels(y)
        answers = review, verified, random_sample, original_labels
        if are_tags(y):  # their package lies above this one, and is loaded by name
            fit_tags = resolve_name("raoloss.tags.fitting:fit_tags")
            return self.with_fitted(fit_tags(self, X, y, answers, sample_weight, groups, progress))
        given = Supervision.of(y, inputs.as_table(X).shape[0], *answers)
        return self.with_fitted(fit_model(self, X, y, given, sample_weight, groups, progress))

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, or of each tag.

        Wrong labels and outcomes of chance look alike, so it is only as sure as the labels are until a review has
        corrected some. The likeliest class is the likeliest *true* one even then.

        Args:
            X: Rows in the form that `fit` was given. A frame's columns are found by name.

        Returns:
            Shape (rows, classes), in the order of `classes_`.
        """
        check_is_fitted(self)
        return self._model.predict_proba(X)

    def predict(self, X: Any) -> Any:
        """The likeliest true class of each row of `X`, which is as for `predict_proba`. The shape is (rows,).

        Tags come in the form that `fit` was given. They are those above the probability that gives the best micro F1.
        """
        probabilities = self.predict_proba(X)
        return self._model.target.in_form(probabilities, index_of(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of `X` whose prediction is their label in `y`, with `sample_weight` for each."""
        check_is_fitted(self)
        if (target := self._model.target).kind != "class":
            agrees = target.agrees(target.values(inputs.plain_labels(y)), target.decide(self.predict_proba(X)))
            return float(np.average(agrees, weights=sample_weight))
        return super().score(X, inputs.plain_labels(y) if self.classes_.dtype.kind in "OU" else y, sample_weight)

    @property
    def classes_(self) -> np.ndarray:
        """The sorted classes, or the tags, in the order of `predict_proba`'s columns."""
        return self._model.classes

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model file. This runs no code from the file, and imports no torch unless the model has an encoder.

    Args:
        path: A file that an estimator's `save` or `raoloss fit` wrote, in any released format.

    Returns:
        A fitted classifier or regressor that predicts on the CPU. It has no `audit_` and no `trials_`.
    """
    model = Model.load(path)
    return resolve_name(model.target.estimator)(**model.parameters).set_params(device="cpu")._with_model(model)
