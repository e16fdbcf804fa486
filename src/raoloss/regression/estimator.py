"""The scikit-learn face of the regressor."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.validation import check_is_fitted

from raoloss.classifier import inputs
from raoloss.classifier.estimator import RobustEstimator
from raoloss.progress import Progress, silent

if TYPE_CHECKING:
    from raoloss.review import Review


class RobustRegressor(RegressorMixin, RobustEstimator):
    """A regressor for data with wrong targets, which also says which targets those are.

    It finds the gross errors out of fold, and blends ridge regression, boosted trees and a network that were trained
    without them. It has `RobustClassifier`'s attributes but `classes_`. Its `encoder`, `column_types`, `decimal`,
    `date_order`, `cv`, `n_jobs`, `device` and `random_state` mean what they do there.

    Args:
        tolerance: How far off a value must be to count as wrong, in the target's units. By default it is the model's
            typical miss, which `audit_.figures["tolerance"]` then gives.

    Examples:
        >>> X = np.random.default_rng(0).uniform(1, 2, (200, 2))
        >>> y = X @ [30, 20] + np.random.default_rng(1).normal(size=200)
        >>> y[7] *= 10
        >>> RobustRegressor().fit(X, y).audit_.details["looks_like"][7]
        'a slipped decimal point (×10)'
    """

    def __init__(
        self,
        tolerance: float | None = None,
        *,
        encoder: str | None = "auto",
        column_types: Mapping[Any, str] | None = None,
        decimal: str | None = None,
        date_order: str | None = None,
        cv: Any = None,
        n_jobs: int | None = None,
        device: str = "cpu",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.tolerance = tolerance
        self.encoder = encoder
        self.column_types = column_types
        self.decimal = decimal
        self.date_order = date_order
        self.cv = cv
        self.n_jobs = n_jobs
        self.device = device
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        review: "Review | None" = None,
        *,
        verified: Any = None,
        random_sample: Any = None,
        original_labels: Any = None,
        progress: Progress = silent,
    ) -> Self:
        """Learn from the numbers `y`, (rows,), of which some may be wrong or empty, and audit them.

        The other arguments are those of `RobustClassifier.fit`.
        """
        from raoloss.regression.fitting import fit_numbers  # it imports torch, which prediction does without

        X, y, checks = inputs.plain(X, y), inputs.plain_labels(y), (review, verified, random_sample, original_labels)
        return self.with_fitted(fit_numbers(self, X, y, checks, groups, progress))

    def predict(self, X: Any) -> np.ndarray:
        """The expected true value of each row of `X`, which has the form that `fit` was given. The shape is (rows,)."""
        check_is_fitted(self)
        return self._model.target.decide(self._model.predict_proba(X))

    def predict_range(self, X: Any) -> np.ndarray:
        """For each row of `X`, the ends of a range that holds about 95% of the true values. The shape is (rows, 2)."""
        check_is_fitted(self)
        return self._model.predict_proba(X)[:, 1:]
