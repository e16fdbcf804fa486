"""How well one column gives the label, by lookup, by its order, or together with one other column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

_DECIDES = 0.95  # the share that a column gets right, of the rows that guessing the commonest class gets wrong
_FEWEST_ROWS_TO_EXPLAIN = 10
_BINS = 4
_FALSE_ALARMS, _LEAST_EFFECT = 0.001, 0.01


def decides(misses: float, labels: np.ndarray, share: float = _DECIDES) -> bool:
    """Whether so few `misses` explain this `share` of what guessing the commonest of `labels` leaves open."""
    left_open = len(labels) - np.bincount(labels, minlength=1).max()
    return bool(left_open >= _FEWEST_ROWS_TO_EXPLAIN and misses <= (1 - share) * left_open)


def misses_by_lookup(column: pd.Series, labels: np.ndarray) -> int:
    """The rows whose label is not their value's commonest. A value that occurs once explains nothing."""
    codes, width = pd.factorize(column, use_na_sentinel=False)[0], labels.max() + 1
    pairs, counts = np.unique(codes * width + labels, return_counts=True)
    hits = np.zeros(codes.max() + 1, int)
    np.maximum.at(hits, pairs // width, counts)
    return len(labels) - int(hits[np.bincount(codes) > 1].sum())


def misses_by_order(values: np.ndarray, labels: np.ndarray) -> int:
    """The rows that stray if `values` are cut into one range a class. Each changes the label twice."""
    changes = np.count_nonzero(np.diff(labels[np.argsort(values, kind="stable")]))
    return int(changes + 2 - np.count_nonzero(np.bincount(labels))) // 2


def informs(values: pd.Series, labels: np.ndarray, others: Sequence[pd.Series] = ()) -> bool:
    """Whether numbers tell anything about the label, alone or within the quarters or values of one other column."""
    contexts = [_binned(column) for column in others]
    coarse, fine = _binned(values), _binned(values, 4 * _BINS)
    alone = min(_p_value(bins, labels, np.zeros_like(labels)) for bins in (coarse, fine))
    together = min((_p_value(coarse, labels, context) for context in contexts), default=1.0)
    return 3 * min(alone, together * max(len(contexts), 1)) < _FALSE_ALARMS  # Bonferroni's bound for the three


def _binned(column: pd.Series, bins: int = _BINS) -> np.ndarray:
    if column.dtype.kind in "iuf" and column.nunique() > bins:
        return np.ceil(bins * column.rank(pct=True).fillna(0).to_numpy(float)).astype(int)
    return pd.factorize(column)[0].clip(max=4 * bins) + 1


def _p_value(bins: np.ndarray, labels: np.ndarray, strata: np.ndarray) -> float:
    """Pearson's test of independence within each stratum. An effect that is too small to matter counts as none."""
    statistic, freedom = 0.0, 0
    for stratum in np.unique(strata):
        counts = stats.contingency.crosstab(bins[strata == stratum], labels[strata == stratum]).count
        test = stats.chi2_contingency(counts, correction=False)
        statistic, freedom = statistic + test.statistic, freedom + test.dof
    return float(stats.chi2.sf(statistic, freedom)) if statistic - freedom > _LEAST_EFFECT * len(labels) else 1.0
