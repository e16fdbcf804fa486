"""A model's figures on test labels that are numbers or tags, as plain data for `summary.json`."""

from typing import Any

import numpy as np

from raoloss.audit.target import Target
from raoloss.report.wording import counted
from raoloss.workflow.writing.summary import json_number

_TITLES = {"r2": "R²", "mae": "mean absolute error", "rmse": "root mean squared error"}


def figures_by_target(
    target: Target, given: np.ndarray, predictions: np.ndarray, state: str = "given"
) -> dict[str, Any]:
    """`given` are values, none of which is empty."""
    metrics = target.metrics(given, predictions)
    first, *others = (
        f"{_TITLES.get(name, name.replace('_', ' ').replace('f1', 'F1'))}: {metrics[name]:.3g}" for name in metrics
    )
    about = [
        f"Test {first} on {counted(len(given), 'row')}, against the labels as {state}.",
        f"Also {'; '.join(others)}.",
    ]
    figures = {"test_rows": len(given), "test_metrics": {name: json_number(one) for name, one in metrics.items()}}
    return figures | {"test_classes": [], "about_test": about}
