"""What the LightGBM and XGBoost adapters share: a loss in terms of margins, and a classifier around the host's."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from raoloss.errors import InputError
from raoloss.losses.apply import apply_loss
from raoloss.losses.modules import Loss
from raoloss.losses.registry import bare_loss


def probabilities(margins: np.ndarray) -> np.ndarray:
    """A column for each class, from raw scores: `(n,)` for two classes, `(n, K)` for more.

    >>> probabilities(np.array([0.0]))
    array([[0.5, 0.5]])
    """
    return _logits(margins).softmax(1).numpy()


class BoostingObjective:
    """A loss's gradient with cross entropy's Hessian. Its own Hessian is negative on the rows it gets wrong."""

    def __init__(self, loss: str | Loss = "fisher-rao") -> None:
        self.loss = bare_loss(loss)

    def __call__(self, margins: np.ndarray, data: Any) -> tuple[np.ndarray, np.ndarray]:
        """The objective, as the host's `train` calls it."""
        return self.derivatives(data.get_label(), margins, data.get_weight())

    # Both hosts read these two signatures: without a third parameter of this name, weights are lost.
    def derivatives(
        self, labels: np.ndarray, margins: np.ndarray, sample_weight: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The objective, as the host's scikit-learn classes call it."""
        logits, target, weight = _as_tensors(labels, margins, sample_weight)
        p = logits.softmax(1)
        gradient = (self.loss.kernel.gradient(logits, target) * weight[:, None]).numpy()
        hessian = ((p * (1 - p)).clamp_min(1e-16) * weight[:, None]).numpy()
        if margins.ndim == 1:
            return gradient[:, 1].copy(), hessian[:, 1].copy()
        return gradient, hessian * self._damping(margins.shape[1])

    def robust_loss(self, labels: np.ndarray, margins: np.ndarray, sample_weight: np.ndarray | None = None) -> float:
        """The metric: the weighted mean of the loss."""
        logits, target, weight = _as_tensors(labels, margins, sample_weight)
        return float(apply_loss(self.loss.kernel, logits, target, reduction="none") @ weight / weight.sum())

    def _damping(self, n_classes: int) -> float:
        """The factor that the host's own multi-class objective puts on the Hessian, so that settings carry over."""
        raise NotImplementedError


class BoostedClassifier(ClassifierMixin, BaseEstimator):
    """Trains a copy of `estimator`, kept as `estimator_`, with `loss` as objective and early-stopping metric."""

    def __init__(self, estimator: Any, loss: str | Loss = "fisher-rao") -> None:
        self.estimator = estimator
        self.loss = loss

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """`fit_params`, such as a validation set, go to the estimator's `fit`."""
        estimator = clone(self.estimator)
        settings = estimator.get_params()
        if settings.get("scale_pos_weight") not in (None, 1) or settings.get("is_unbalance"):
            raise InputError("scale_pos_weight and is_unbalance only reach built-in objectives. Give sample_weight")
        fit_params = self._set_objective(estimator) | fit_params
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

    def _set_objective(self, estimator: Any) -> dict[str, Any]:
        """Set the objective and the metric, and return those of them that are arguments of `fit`."""
        raise NotImplementedError

    def _margins(self, X: Any) -> np.ndarray:
        raise NotImplementedError


def _logits(margins: np.ndarray) -> torch.Tensor:
    values = torch.tensor(margins, dtype=torch.float64).contiguous()
    return torch.stack([torch.zeros_like(values), values], 1) if values.dim() == 1 else values


def _as_tensors(labels: np.ndarray, margins: np.ndarray, weight: np.ndarray | None) -> tuple[torch.Tensor, ...]:
    logits, target = _logits(margins), torch.tensor(labels)
    if target.shape != logits.shape[:1] or not ((target == target.long()) & (target >= 0)).all():
        raise InputError("labels must be class indices from 0, one for each row")
    if target.max() >= logits.shape[1]:
        raise InputError(
            f"the labels go up to {int(target.max())}, but there are {logits.shape[1]} classes: set num_class"
        )
    # Where there are no weights, LightGBM gives None and XGBoost an empty array.
    weight = np.ones(len(labels)) if weight is None or len(weight) == 0 else weight
    return logits, target.long(), torch.tensor(weight, dtype=torch.float64)
