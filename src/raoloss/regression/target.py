"""A number as a kind of target."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from raoloss.audit.findings import Grouping
from raoloss.audit.result import LabelAudit
from raoloss.audit.target import Target
from raoloss.errors import InputError
from raoloss.labels.annotations import index_of
from raoloss.labels.codes import is_missing, to_array
from raoloss.labels.texts import number_text
from raoloss.regression.findings import NumberEvidence
from raoloss.regression.noise import fit_noise, typical_size

_GREATEST = 1e100  # so that squares are finite


@dataclass(frozen=True, eq=False, kw_only=True)
class Numbers(Target):
    kind, widget, evidence_type = "number", "number", "raoloss.regression.findings:NumberEvidence"
    estimator = "raoloss.regression.estimator:RobustRegressor"
    tolerance: Any = None
    """How far off a value must be to count as wrong. `weigh` makes None the model's typical miss."""

    def __post_init__(self) -> None:
        if self.tolerance is not None and not (pd.api.types.is_number(self.tolerance) and 0 < self.tolerance < np.inf):
            raise InputError(f"tolerance must be a positive number in the target's units, got {self.tolerance!r}")

    @classmethod
    def audit(cls, labels: Any, predictions: Any, tolerance: float | None) -> LabelAudit:
        """`audit_labels` for numbers."""
        target = cls(tolerance=tolerance)
        given, predicted = target.values(labels), target.values(predictions)
        if len(given) != len(predicted):
            raise InputError(f"There are {len(given):,} labels, but {len(predicted):,} predictions")
        evidence = target.weigh(given, predicted[:, None], Grouping.none(len(given)))
        return replace(evidence, index=index_of(labels)).findings().audit

    def values(self, labels: Any) -> np.ndarray:
        cells = np.atleast_1d(to_array(labels))
        if cells.ndim != 1 or cells.dtype.kind in "cmM":
            raise InputError(f"The target must be one real number a row, got {cells.dtype} of shape {cells.shape}")
        numbers = pd.to_numeric(pd.Series(cells), errors="coerce").to_numpy(float, na_value=np.nan, copy=True)
        for fault, is_bad in ("infinity", np.abs(numbers) > _GREATEST), ("no number", np.isnan(numbers)):
            if len(rows := np.flatnonzero(is_bad & ~is_missing(cells))):
                names = labels.index[rows] if isinstance(labels, pd.Series) else rows
                some = ", ".join(f"{name} ({str(cell)!r})" for name, cell in zip(names[:5], cells[rows], strict=False))
                rest = f" and {len(rows) - 5:,} more" if len(rows) > 5 else ""
                raise InputError(f"The target has {fault} in row {some}{rest}. Correct such values, or empty them.")
        return numbers

    def parse(self, text: str) -> float:
        return float(text)

    def format(self, value: Any) -> str:
        return number_text(value)

    def agrees(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.abs(a - b) <= (self.tolerance or 0) * (1 + 1e-9)  # 1.1 − 1.0 is a little over 0.1

    def surprise(self, given: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Many right values are off by a tolerance, and few by four."""
        return np.square((np.abs(given - predictions[:, 0]) / (4 * self.tolerance)).clip(max=1))

    def weigh(
        self, given: np.ndarray, predictions: np.ndarray, grouping: Grouping, columns: np.ndarray | None = None
    ) -> NumberEvidence:
        """The spread may vary with `columns` (rows, few), as it may with the prediction."""
        predicted, labelled = predictions[:, 0].astype(float), ~np.isnan(given)
        if not np.isfinite(predicted).all():
            raise InputError(f"The prediction at position {np.isfinite(predicted).argmin()} is empty or infinite.")
        if not labelled.any():
            raise InputError("No row has a number to audit.")
        if columns is None:  # our own model's range says what the features would
            columns = np.c_[predicted, np.diff(predictions[:, 1:])] if predictions.shape[1] > 1 else predictions[:, :0]
        noise = fit_noise(given, predicted, columns)
        tolerance = self.tolerance or float(f"{typical_size(given - predicted):.2g}")
        ranks = [stats.rankdata(one[labelled]) / labelled.sum() - 0.5 for one in (given, predicted)]
        correlation = 12 * (np.mean(ranks[0] * ranks[1]) - ranks[0].mean() ** 2)  # Spearman's
        excess = correlation * len(np.unique(grouping.groups[labelled])) ** 0.5  # in standard deviations above chance
        return NumberEvidence(
            target=replace(self, tolerance=float(tolerance)),
            given=given,
            signal=float(expit(4 * (excess - 3))),
            grouping=grouping,
            predicted=predicted,
            **{name: getattr(noise, name) for name in ("gross", "kind", "low", "high")},
        )

    def decide(self, predictions: np.ndarray) -> np.ndarray:
        return predictions[:, 0]

    def table(self, predictions: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(("low", "high"), predictions.T[1:], strict=False))

    def metrics(self, given: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
        misses = given - self.decide(predictions)
        return {"r2": float(1 - np.mean(misses**2) / (given.var() or np.nan)), "mae": float(np.abs(misses).mean())}
