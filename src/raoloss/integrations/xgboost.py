"""Any loss in XGBoost."""

from typing import Any

import numpy as np

from raoloss.extras import require
from raoloss.integrations.boosting import BoostedClassifier, BoostingObjective, ProbabilityMetric, probabilities

require("xgboost", "boosting")

__all__ = ["XGBoostClassifier", "XGBoostObjective", "probabilities"]


class XGBoostObjective(BoostingObjective):
    """For `xgboost.train`: pass this as `obj`, and its `metric` as `custom_metric`.

    Set the parameter "objective" to "multi:softprob" or "binary:logistic", which turns the scores into probabilities.
    """

    def metric(self, margins: np.ndarray, data: Any) -> tuple[str, float]:
        """The weighted mean loss of the raw scores `margins` on the `DMatrix` `data`, named `robust_loss`."""
        return "robust_loss", self.robust_loss(data.get_label(), margins, data.get_weight())

    def _damping(self, n_classes: int) -> float:
        return 2.0


class XGBoostClassifier(BoostedClassifier):
    """A `BoostedClassifier` around an `XGBClassifier`."""

    def _set_objective(self, estimator: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        objective = XGBoostObjective(self.loss)
        estimator.set_params(objective=objective.derivatives)
        metrics = estimator.eval_metric  # the built-in ones get probabilities from XGBoost itself
        if metrics is None:
            estimator.set_params(eval_metric=objective.robust_loss, disable_default_eval_metric=True)
        elif callable(metrics):
            estimator.set_params(eval_metric=ProbabilityMetric(metrics))
        elif isinstance(metrics, list | tuple):
            estimator.set_params(eval_metric=[ProbabilityMetric(one) if callable(one) else one for one in metrics])
        return fit_params

    def _margins(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X, output_margin=True)
