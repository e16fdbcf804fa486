"""Any loss in XGBoost."""

from typing import Any

import numpy as np

from raoloss.extras import require
from raoloss.integrations.boosting import BoostedClassifier, BoostingObjective, probabilities

require("xgboost", "boosting")

__all__ = ["XGBoostClassifier", "XGBoostObjective", "probabilities"]


class XGBoostObjective(BoostingObjective):
    """For `xgboost.train`: this is `obj`, and its `metric` is `custom_metric`."""

    def metric(self, margins: np.ndarray, data: Any) -> tuple[str, float]:
        return "robust_loss", self.robust_loss(data.get_label(), margins, data.get_weight())

    def _damping(self, n_classes: int) -> float:
        return 2.0


class XGBoostClassifier(BoostedClassifier):
    """An `XGBClassifier` trained with `loss`."""

    def _set_objective(self, estimator: Any) -> dict[str, Any]:
        objective = XGBoostObjective(self.loss)
        estimator.set_params(objective=objective.derivatives)
        if estimator.eval_metric is None:
            estimator.set_params(eval_metric=objective.robust_loss, disable_default_eval_metric=True)
        return {}

    def _margins(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X, output_margin=True)
