"""Any loss in LightGBM."""

import re
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from raoloss.errors import InputError
from raoloss.extras import require
from raoloss.integrations.boosting import BoostedClassifier, BoostingObjective, ProbabilityMetric, probabilities

require("lightgbm", "boosting")

__all__ = ["LightGBMClassifier", "LightGBMObjective", "probabilities"]

_OBJECTIVE_ALIASES = ("objective_type", "app", "application", "loss")
_METRIC_ALIASES = ("metric", "metrics", "metric_types")
_NO_METRIC = ("", "none", "na", "null", "custom")
_RANKINGS = {"auc": roc_auc_score, "average_precision": average_precision_score}
_METRICS = ("logloss", "error", *_RANKINGS)


class LightGBMObjective(BoostingObjective):
    """For `lightgbm.train`: pass this as the parameter "objective", and its `metric` as `feval`.

    The booster then predicts raw scores, so pass them through `probabilities`. LightGBM's own metrics misread them.
    """

    def metric(self, margins: np.ndarray, data: Any) -> tuple[str, float, bool]:
        """The weighted mean loss of the raw scores `margins` on the `Dataset` `data`, named `robust_loss`."""
        return self._named_loss(data.get_label(), margins, data.get_weight())

    def _named_loss(self, labels: np.ndarray, margins: np.ndarray, weight: Any) -> tuple[str, float, bool]:
        return "robust_loss", self.robust_loss(labels, margins, weight), False  # False: lower is better

    def _damping(self, n_classes: int) -> float:
        return n_classes / (n_classes - 1)


class LightGBMClassifier(BoostedClassifier):
    """A `BoostedClassifier` around an `LGBMClassifier`.

    It takes the metrics `logloss`, `error`, `auc` and `average_precision` by name, and any other as a function.
    """

    def _set_objective(self, estimator: Any, fit_params: dict[str, Any]) -> dict[str, Any]:
        objective, settings = LightGBMObjective(self.loss), estimator.get_params()
        for name in _OBJECTIVE_ALIASES:
            if name in settings:
                raise InputError(f"the estimator's {name} would replace the loss as its objective: leave it out")
        for name in ("sigmoid", "multi_error_top_k"):
            if settings.get(name) not in (None, 1):
                raise InputError(f"{name} only reaches built-in objectives and metrics: leave it out")
        functions = _on_probabilities([fit_params.get("eval_metric"), *map(settings.get, _METRIC_ALIASES)])
        if not fit_params.get("eval_metric"):
            functions.append(objective._named_loss)
        estimator.set_params(objective=objective.derivatives, metric="None")
        return fit_params | {"eval_metric": functions}

    def _margins(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(X, raw_score=True)


def _on_probabilities(settings: list[Any]) -> list[Any]:
    """A function for each metric in these settings. Under a custom objective, LightGBM's own would read the margins."""
    asked = [one for setting in settings for one in (setting if isinstance(setting, list | tuple | set) else [setting])]
    typed = [name.strip() for one in asked if isinstance(one, str) for name in one.lower().split(",")]
    names = dict.fromkeys(re.sub("^(binary|multi)_", "", name) for name in typed if name not in _NO_METRIC)
    if unknown := [name for name in names if name not in _METRICS]:
        raise InputError(f"the metric {unknown[0]!r} is not one of {', '.join(_METRICS)}: give a function instead")
    # Names come before functions, as in LightGBM, where `first_metric_only` depends on the order.
    return [partial(_named_metric, name) for name in names] + [ProbabilityMetric(one) for one in asked if callable(one)]


def _named_metric(name: str, labels: np.ndarray, margins: np.ndarray, weight: Any) -> tuple[str, float, bool]:
    p, prefix = probabilities(margins), "binary" if margins.ndim == 1 else "multi"
    if name in _RANKINGS:
        if margins.ndim > 1:
            raise InputError(f"the metric {name!r} is for two classes, got {p.shape[1]}")
        return name, _RANKINGS[name](labels, p[:, 1], sample_weight=weight), True
    hit = p[np.arange(len(p)), labels.astype(int)]
    rows = p.argmax(1) != labels if name == "error" else -np.log(np.maximum(hit, 1e-15))
    return f"{prefix}_{name}", float(np.average(rows, weights=weight)), False
