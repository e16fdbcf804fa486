"""Any loss in LightGBM."""

from typing import Any

import numpy as np

from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.integrations.boosting import BoostedClassifier, BoostingObjective, probabilities
from raoloss.integrations.lightgbm_metrics import on_probabilities

require("lightgbm", "boosting")

__all__ = ["LightGBMClassifier", "LightGBMObjective", "probabilities"]

_OBJECTIVE_ALIASES = ("objective_type", "app", "application", "loss")


class LightGBMObjective(BoostingObjective):
    """For `lightgbm.train`: pass this as the parameter "objective", and its `metric` as `feval`.

    It gives the loss's gradient with cross entropy's Hessian, for raw scores `(n,)` with two classes and `(n, K)` with
    more.

    Args:
        loss: A name or a module, which supplies only the formula.
    """

    def metric(self, margins: np.ndarray, data: Any) -> tuple[str, float, bool]:
        """The weighted mean loss of the raw scores `margins` on the `Dataset` `data`, named `robust_loss`."""
        return self._named_loss(data.get_label(), margins, data.get_weight())

    def _named_loss(self, labels: np.ndarray, margins: np.ndarray, weight: Any) -> tuple[str, float, bool]:
        return "robust_loss", self.robust_loss(labels, margins, weight), False  # False: lower is better

    def _damping(self, n_classes: int) -> float:
        return n_classes / (n_classes - 1)


class LightGBMClassifier(BoostedClassifier):
    """A scikit-learn classifier that trains an `LGBMClassifier` with any loss, and predicts labels and probabilities.

    Further arguments of `fit`, such as a validation set, go to the estimator's `fit`.

    Args:
        estimator: An unfitted `LGBMClassifier`, which is copied.
        loss: A name or a module. It becomes the objective and the early-stopping metric.

    Attributes:
        estimator_: The fitted copy.
    """

    def _set_objective(self, estimator: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        objective, settings = LightGBMObjective(self.loss), estimator.get_params()
        for name in _OBJECTIVE_ALIASES:
            if name in settings:
                raise InputError(f"the estimator's {name} would replace the loss as its objective: leave it out")
        if settings.get("sigmoid") not in (None, 1):
            raise InputError("sigmoid only reaches built-in objectives: leave it out")
        built_in, functions = on_probabilities(fit_params.get("eval_metric"), settings)
        if not fit_params.get("eval_metric"):
            functions.append(objective._named_loss)
        estimator.set_params(objective=objective.derivatives, metric=built_in or "None")
        return fit_params | {"eval_metric": functions}

    def _margins(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X, raw_score=True)
