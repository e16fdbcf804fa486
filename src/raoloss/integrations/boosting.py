"""What the LightGBM and XGBoost adapters share: a loss in terms of margins, and a classifier around the host's."""

import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from raoloss.errors import InputError
from raoloss.integrations.margin_loss import by_row, torch_is_loaded

if TYPE_CHECKING:
    from raoloss.losses.modules import Loss

# Settings that only a built-in objective reads, under all their names, with the values at which they do nothing.
_BUILT_IN_ONLY = {
    "scale_pos_weight": (None, 1),
    **dict.fromkeys(("is_unbalance", "unbalance", "unbalanced_sets"), (None, False, "false", "-")),
}


def probabilities(margins: np.ndarray) -> np.ndarray:
    """A column for each class, `(n, K)`, from raw scores: `(n,)` for two classes, and `(n, K)` for more.

    Examples:
        >>> probabilities(np.array([0.0]))
        array([[0.5, 0.5]])
    """
    return softmax(_logits(margins), axis=1)


class ProbabilityMetric:
    """A user's `metric(labels, probabilities, ...)`, for a host that gives margins under a custom objective."""

    def __init__(self, metric: Callable[..., Any]) -> None:
        self.metric, self.__name__ = metric, getattr(metric, "__name__", type(metric).__name__)
        self.__signature__ = inspect.signature(metric)  # LightGBM counts the parameters

    def __call__(self, labels: np.ndarray, margins: np.ndarray, *more: Any, **named: Any) -> Any:
        p = probabilities(margins)
        # With two classes, the hosts give a metric the second one's probability alone.
        return self.metric(labels, p[:, 1] if margins.ndim == 1 else p, *more, **named)


class BoostingObjective:
    """A loss's gradient with cross entropy's Hessian. Its own Hessian is negative on the rows it gets wrong.

    Args:
        loss: A name or a module, which supplies only the formula.
    """

    def __init__(self, loss: "str | Loss" = "fisher-rao") -> None:
        self.loss = loss
        if torch_is_loaded():  # a name that is registered here may be unknown where this is unpickled
            from raoloss.losses.registry import bare_loss

            self.loss = bare_loss(loss)

    def __call__(self, margins: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
        """The objective, as the host's `train` calls it."""
        return self.derivatives(data.get_label(), margins, data.get_weight())

    # Both hosts read these two signatures: without a third parameter of this name, weights are lost.
    def derivatives(
        self, labels: np.ndarray, margins: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The objective, as the host's scikit-learn classes call it."""
        logits, target, weight = _checked(labels, margins, sample_weight)
        p = softmax(logits, axis=1)
        gradient = by_row("gradient", self.loss, logits, target) * weight[:, None]
        hessian = np.maximum(p * (1 - p), 1e-16) * weight[:, None]
        if margins.ndim == 1:
            return gradient[:, 1].copy(), hessian[:, 1].copy()
        return gradient, hessian * self._damping(margins.shape[1])

    def robust_loss(self, labels: np.ndarray, margins: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """The metric: the weighted mean of the loss."""
        logits, target, weight = _checked(labels, margins, sample_weight)
        return float(np.average(by_row("value", self.loss, logits, target), weights=weight))

    def _damping(self, n_classes: int) -> float:
        """The factor that the host's own multi-class objective puts on the Hessian, so that settings carry over."""
        raise NotImplementedError


class BoostedClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that trains a copy of a boosting library's, which it keeps as `estimator_`.

    Args:
        estimator: The library's unfitted classifier.
        loss: A name or a module. It becomes the objective and the early-stopping metric.
    """

    def __init__(self, estimator: Any, loss: "str | Loss" = "fisher-rao") -> None:
        self.estimator = estimator
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """`fit_params`, such as a validation set, go to the estimator's `fit`."""
        estimator = clone(self.estimator)
        settings = estimator.get_params()
        for name, neutral in _BUILT_IN_ONLY.items():
            if settings.get(name) not in neutral:
                raise InputError(f"{name} only reaches built-in objectives. Give sample_weight")
        if sys.platform == "darwin" and torch_is_loaded() and settings.get("n_jobs") is None:
            estimator.set_params(n_jobs=1)  # it is in worker threads that two OpenMP runtimes crash
        fit_params = self._set_objective(estimator, fit_params)
        self.estimator_ = estimator.fit(X, y, sample_weight=sample_weight, **fit_params)
        self.classes_, self.n_features_in_ = estimator.classes_, estimator.n_features_in_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return probabilities(self._margins(X))

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _set_objective(self, estimator: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        """Set the objective and the metrics, and return the arguments for `fit`."""
        raise NotImplementedError

    def _margins(self, X: Any) -> np.ndarray:
        raise NotImplementedError


def _logits(margins: np.ndarray) -> np.ndarray:
    values = np.array(margins, dtype=np.float64, order="C")
    return np.column_stack([np.zeros_like(values), values]) if values.ndim == 1 else values


def _checked(labels: np.ndarray, margins: np.ndarray, weight: np.ndarray | None) -> tuple[np.ndarray, ...]:
    logits, labels = _logits(margins), np.asarray(labels)
    if labels.shape != logits.shape[:1] or not ((labels == np.floor(labels)) & (labels >= 0)).all():
        raise InputError("labels must be class indices from 0, one for each row")
    if labels.max() >= logits.shape[1]:
        raise InputError(
            f"the labels go up to {int(labels.max())}, but there are {logits.shape[1]} classes: set num_class"
        )
    # Where there are no weights, LightGBM gives None and XGBoost an empty array.
    weight = np.ones(len(labels)) if weight is None or len(weight) == 0 else weight
    return logits, labels.astype(np.int64), np.asarray(weight, dtype=np.float64)
