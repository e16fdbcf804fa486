"""LightGBM's built-in metrics, computed on probabilities. Under a custom objective its own read the margins."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from raoloss.errors import InputError
from raoloss.integrations.boosting import ProbabilityMetric, probabilities

_SETTINGS = ("metric", "metrics", "metric_types")
_ON_MARGINS = ("auc_mu",)
_OFF = ("", "none", "na", "null", "custom")
_ALIASES = {
    **dict.fromkeys(("binary", "binary_logloss", "multi_logloss", "multiclass", "softmax"), "logloss"),
    **dict.fromkeys(("binary_error", "multi_error"), "error"),
    **dict.fromkeys(("mse", "mean_squared_error"), "l2"),
    **dict.fromkeys(("mae", "mean_absolute_error"), "l1"),
    **dict.fromkeys(("l2_root", "root_mean_squared_error"), "rmse"),
    "xentropy": "cross_entropy",
}
_RANKINGS = {"auc": roc_auc_score, "average_precision": average_precision_score}
# From the probability of each row's label. All but the first are for two classes.
_BY_ROW: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **dict.fromkeys(("logloss", "cross_entropy"), lambda hit: -np.log(np.maximum(hit, 1e-15))),
    **dict.fromkeys(("l2", "rmse"), lambda hit: (1 - hit) ** 2),
    "l1": lambda hit: 1 - hit,
}


@dataclass(frozen=True)
class NamedMetric:
    """An `eval_metric` for `LGBMClassifier`. `top_k` is LightGBM's `multi_error_top_k`."""

    name: str
    top_k: int

    def __call__(self, labels: np.ndarray, margins: np.ndarray, weight: Any) -> tuple[str, float, bool]:
        p, two_classes = probabilities(margins), margins.ndim == 1
        if not two_classes and self.name not in ("logloss", "error"):
            raise InputError(f"the metric {self.name!r} is for two classes, got {p.shape[1]}")
        if self.name in _RANKINGS:
            return self.name, _RANKINGS[self.name](labels, p[:, 1], sample_weight=weight), True
        hit = p[np.arange(len(p)), labels.astype(int)]
        title = ("binary_" if two_classes else "multi_") + self.name if self.name in ("logloss", "error") else self.name
        if self.name != "error":
            rows = _BY_ROW[self.name](hit)
        elif two_classes:
            rows = (margins > 0) != labels
        else:
            rows = (p >= hit[:, None]).sum(1) > self.top_k
            title += f"@{self.top_k}" if self.top_k > 1 else ""
        mean = float(np.average(rows, weights=weight))
        return title, mean**0.5 if self.name == "rmse" else mean, False


def on_probabilities(eval_metric: Any, settings: dict[str, Any]) -> tuple[list[str], list[Callable[..., Any]]]:
    """The metrics asked of `fit` and of the estimator: those left to LightGBM, and functions for the others."""
    setting = next((settings[name] for name in _SETTINGS if settings.get(name) is not None), None)
    asked = _listed(eval_metric) + _listed(setting)
    names = dict.fromkeys(one for one in asked if isinstance(one, str))
    known = [*_BY_ROW, "error", *_RANKINGS, *_ON_MARGINS]
    for name in names:
        if name not in known:
            raise InputError(
                f"LightGBM would compute the metric {name!r} on raw scores. Use one of {', '.join(known)}, "
                "or give a function as eval_metric"
            )
    top_k = int(settings.get("multi_error_top_k") or 1)
    # Names come before functions, as in LightGBM, where `first_metric_only` depends on the order.
    functions: list[Callable[..., Any]] = [NamedMetric(name, top_k) for name in names if name not in _ON_MARGINS]
    functions += [ProbabilityMetric(one) for one in asked if callable(one)]
    return [name for name in names if name in _ON_MARGINS], functions


def _listed(setting: Any) -> list[Any]:
    """The functions and the standard names in one setting."""
    metrics: list[Any] = []
    for entry in setting if isinstance(setting, list | tuple | set) else [setting]:
        metrics += [entry] if callable(entry) else [name.strip().lower() for name in str(entry).split(",")]
    return [one if callable(one) else _ALIASES.get(one, one) for one in metrics if one not in _OFF]
