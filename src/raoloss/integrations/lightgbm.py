"""Any loss in LightGBM."""

from typing import Any

import numpy as np

from raoloss.extras import require
from raoloss.integrations.boosting import BoostedClassifier, BoostingObjective, probabilities

require("lightgbm", "boosting")

__all__ = ["LightGBMClassifier", "LightGBMObjective", "probabilities"]


class LightGBMObjective(BoostingObjective):
    """For `lightgbm.train`: this is the parameter "objective", and its `metric` is `feval`."""

    def metric(self, margins: np.ndarray, data: Any) -> tuple[str, float, bool]:
        return self._named_loss(data.get_label(), margins, data.get_weight())

    def _named_loss(self, labels: np.ndarray, margins: np.ndarray, weight: Any) -> tuple[str, float, bool]:
        return "robust_loss", self.robust_loss(labels, margins, weight), False  # False: lower is better

    def _damping(self, n_classes: int) -> float:
        return n_classes / (n_classes - 1)


class LightGBMClassifier(BoostedClassifier):
    """An `LGBMClassifier` trained with `loss`. Its predictions are labels and probabilities, not raw scores."""

    def _set_objective(self, estimator: Any) -> dict[str, Any]:
        objective = LightGBMObjective(self.loss)
        # The built-in metrics would take raw scores for probabilities.
        estimator.set_params(objective=objective.derivatives, metric=estimator.get_params().get("metric") or "None")
        return {"eval_metric": objective._named_loss}

    def _margins(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X, raw_score=True)
