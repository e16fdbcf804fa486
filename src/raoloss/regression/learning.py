"""Rounds of training. Each round's out-of-fold misses show which values the next one should not trust."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from raoloss.classifier.blend import Blend, Ranged, Scale
from raoloss.classifier.folds import Folds
from raoloss.classifier.problem import Problem
from raoloss.progress import Progress
from raoloss.regression.learners import network, ridge, trees
from raoloss.regression.noise import fit_noise, typical_size

_ROWS_FOR_ONE_ROUND = 30_000  # so many average the gross errors out
_RANGE_ROWS = 2_500
_LINEAR = 1e4  # in standard deviations: a knee that no value comes near


@dataclass(frozen=True, eq=False)
class _Part:
    model: str
    loss: str
    scale: Scale
    predictor: Any
    out_of_fold: np.ndarray


@dataclass(frozen=True, eq=False)
class Learnt:
    blend: Blend
    out_of_fold: np.ndarray
    trials: pd.DataFrame


def first_weights(problem: Problem, columns: np.ndarray, progress: Progress) -> tuple[np.ndarray, float]:
    """Each row's weight without its chance of being a gross error, and the knee that unskews the values."""
    values = problem.labels
    middle = float(np.median(values[problem.trained]))
    weighted, origin, knee = problem, middle, 2 * typical_size(values[problem.trained] - middle)  # it tames outliers
    for done in 0, 1:
        progress("finding gross errors", done / 2)
        parts = _quick_parts(weighted, origin, knee)
        scale = parts[0].scale
        scores = np.column_stack([scale.scores(part.out_of_fold) for part in parts])
        weights, bias = _stacked(scores, scale.scores(values), weighted.weights)
        predicted = scale.values(scores @ weights + bias)
        noise = fit_noise(np.where(problem.weights > 0, values, np.nan), predicted, columns)
        weighted, origin, knee = replace(problem, weights=trusted(problem.weights, noise.gross)), 0.0, noise.knee
        if noise.gross.mean() < 0.01 or len(problem.trained) > _ROWS_FOR_ONE_ROUND:
            break
    return weighted.weights, knee


def trusted(weights: np.ndarray, gross: np.ndarray) -> np.ndarray:
    """A weight that is nearly 0 would still let a huge value pull, so it is made 0."""
    return (weights * (1 - gross / 0.9).clip(0)).astype(np.float32)


def learn(problem: Problem, knee: float, progress: Progress) -> Learnt:
    """Skewed values are learnt both as they are and unskewed, since the one suits the large and the other the small."""
    values, weights, has_dense = problem.labels, problem.weights, problem.features.dense.shape[1] > 0
    progress("training", 0.0)
    parts = [_part(problem, ("ridge", "squared error"), ridge)]
    parts += _quick_parts(problem, 0.0, knee) if knee < np.inf else []
    if has_dense:
        parts.append(_part(problem, ("boosted trees", "squared error"), trees))
        progress("training", 0.6)
        scale = _scale(problem, 0.0, knee)
        miss = min(typical_size((scale.scores(one.out_of_fold) - scale.scores(values))[weights > 0]) for one in parts)
        parts.append(
            _part(problem, ("network 64-64", "Gaussian Fisher–Rao"), partial(network, miss=max(miss, 0.01)), 0.0, knee)
        )
    progress("training", 1.0)
    return _blended(problem, parts, knee)


def with_range(problem: Problem, blend: Blend, ranges: np.ndarray, knee: float, least: float) -> Ranged:
    """Learn the audit's `ranges` from the features, so that new rows get one too."""
    scale, rows = (
        _scale(problem, 0.0, knee),
        np.random.default_rng(problem.seed).permutation(len(problem.labels))[:_RANGE_ROWS],
    )
    expected, low, high = scale.scores(ranges[:, rows])
    widths, halves = (high - low).clip(1e-9), np.arange(len(rows)) % 2
    folds = Folds(halves, halves != np.array([[0], [1]]))
    of_widths = Problem(problem.features[rows], np.log(widths), 1, np.ones(len(rows), np.float32), folds, problem.seed)
    spread = _blended(of_widths, _quick_parts(of_widths, 0.0, np.inf), np.inf).blend
    ends = np.median([(low - expected) / widths, (high - expected) / widths], axis=1)
    return Ranged([blend, spread], np.array(scale._replace(limit=2 * scale.limit)), ends, np.array([least]))


def _blended(problem: Problem, parts: list[_Part], knee: float) -> Learnt:
    values, weights = problem.labels, problem.weights
    scores = np.column_stack([part.out_of_fold for part in parts])
    shares, bias = _stacked(scores, values, weights / np.hypot(1, np.median(scores, axis=1) / knee))
    kept = [part for part, share in zip(parts, shares, strict=True) if share]
    blend = Blend([one.predictor for one in kept], np.array([one.scale for one in kept]), shares[shares > 0], bias)
    errors = np.average(np.abs(scores - values[:, None])[weights > 0], axis=0, weights=weights[weights > 0])
    trials = pd.DataFrame([{"model": one.model, "loss": one.loss} for one in parts]).assign(mae=errors, weight=shares)
    return Learnt(blend, scores @ shares + bias, trials)


def _quick_parts(problem: Problem, origin: float, knee: float) -> list[_Part]:
    parts = [_part(problem, ("ridge, unskewed", "squared error"), ridge, origin, knee)]
    if 0 < problem.features.dense.shape[1] > sum(problem.features.embedded):
        parts.append(_part(problem, ("boosted trees, unskewed", "Huber"), partial(trees, is_rough=True), origin, knee))
    return parts


def _part(problem: Problem, names: tuple, learner: Callable, origin: float = 0.0, knee: float = np.inf) -> _Part:
    scale = _scale(problem, origin, knee)
    predictor, scores = learner(replace(problem, labels=np.where(problem.weights > 0, scale.scores(problem.labels), 0)))
    return _Part(names[0], names[1], scale, predictor, scale.values(scores))


def _scale(problem: Problem, origin: float, knee: float) -> Scale:
    values = problem.labels[problem.trained]
    if knee == np.inf:
        origin, knee = float(values.mean()), _LINEAR * (float(values.std()) or 1.0)
    raw = Scale(origin, knee).scores(values)
    centre, unit = float(raw.mean()), float(raw.std()) or 1.0
    return Scale(origin, knee, centre, unit, 1 + float(np.abs(raw - centre).max()) / unit)


def _stacked(scores: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, float]:
    """Least squares with a bias, and no negative share for a column of `scores`."""
    table, weights = np.c_[scores, values][weights > 0], weights[weights > 0]
    means = np.average(table, axis=0, weights=weights)
    table = (table - means) * np.sqrt(weights)[:, None]
    table /= np.abs(table).max() or 1.0
    shares = nnls(table[:, :-1], table[:, -1])[0]
    return shares, float(means[-1] - means[:-1] @ shares)
