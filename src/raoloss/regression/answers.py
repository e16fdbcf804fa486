"""What answers teach: how common gross errors are, and a Bayesian linear model of the other rows' corrections.

Everything here is in units of the typical spread.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit
from sklearn.decomposition import TruncatedSVD

from raoloss.regression.noise import student, typical_size

_MOST_COLUMNS, _MOST_ROWS = 32, 10_000
_PRIOR_NOISE, _PRIOR_ANSWERS = 0.25, 2  # a variance, and as how many answers a prior counts
_ANSWER_WEIGHT = 0.6
_PRIOR_ODDS = logit(0.25)  # without answers, nothing tells small errors from honest scatter


def _chance_changed(misses: np.ndarray, gross: np.ndarray, rows: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """That an answer would change each value, unless it is a gross error. It is 1 where all values scatter.

    It may grow with the miss, in spreads: the answered `rows` are mostly suspects, whose share says little of the rest.
    """
    terms, is_ordinary = np.c_[np.ones(len(misses)), (np.square(misses).clip(max=16) - 1) / 3], gross[rows] < 0.1
    told, signs = terms[rows[is_ordinary]], np.where(changes[is_ordinary] == 0, 1, -1)

    def loss(slopes: np.ndarray) -> float:
        return np.sum((slopes / 1.5) ** 2) / 2 + np.logaddexp(0, signs * (_PRIOR_ODDS + told @ slopes)).sum()

    return expit(_PRIOR_ODDS + terms @ optimize.minimize(loss, np.zeros(2), tol=1e-4).x)


def few_columns(n_rows: int, dense: np.ndarray | None = None, wide: sparse.csr_matrix | None = None) -> np.ndarray:
    """The features with unit variance on average. Too many give way to their principal components."""
    columns = [np.zeros((n_rows, 0), np.float32)]
    blocks: list[Any] = [dense, wide]
    if dense is not None and dense.shape[1] > _MOST_COLUMNS:  # categories vary little, so they would be lost first
        is_category = ((dense == 0) | (dense == 1)).all(axis=0)
        blocks = [dense[:, is_category], dense[:, ~is_category], wide]
    for block in (one for one in blocks if one is not None and one.shape[1]):
        if block.shape[1] > _MOST_COLUMNS:
            with np.errstate(invalid="ignore", divide="ignore"):  # constant columns have no shares of the variance
                axes = TruncatedSVD(_MOST_COLUMNS * 3 // 4, n_iter=2, random_state=0)
                block = axes.fit(block[:: 1 + n_rows // _MOST_ROWS]).transform(block)
        block = block.toarray() if sparse.issparse(block) else block
        columns.append((block - block.mean(axis=0)) / (block.var(axis=0).mean() ** 0.5 or 1))
    return np.hstack(columns)


class Basis(NamedTuple):
    """What a correction may depend on."""

    terms: np.ndarray
    """(rows, terms). The first is the miss: the value minus its prediction."""
    families: np.ndarray
    """Of the terms. Those of the first two are multiples of the miss."""
    spread: np.ndarray

    @classmethod
    def of(cls, miss: np.ndarray, spread: np.ndarray, predicted: np.ndarray, columns: np.ndarray) -> "Basis":
        level = (centred := predicted[:, None] - np.median(predicted)) / typical_size(centred)
        miss, bends = miss.clip(-6 * spread, 6 * spread)[:, None], np.maximum(level - [-1, 0, 1, 2], 0)
        # Where errors have long tails, they make up more of a large miss than of a small one.
        is_far = expit(2 * (np.abs(miss) / spread[:, None] - [2, 3]))
        parts = [
            np.hstack([miss, miss * is_far]),
            columns * miss,
            np.ones_like(miss),
            level,
            bends,
            columns,
            np.abs(columns) - 0.8,
            columns * level,
        ]
        families = np.repeat(range(len(parts)), [one.shape[1] for one in parts])
        return cls(np.hstack(parts, dtype=np.float32), families, spread)


class Revised(NamedTuple):
    """For each row, given every answer but its own."""

    gross: np.ndarray
    changed: np.ndarray
    """The chance that an answer would change the value, unless it is a gross error."""
    change: np.ndarray
    """What to add to the value, unless it is a gross error."""
    bias: np.ndarray
    """The part of that which the features alone show, and so what to add to the prediction."""
    spread: np.ndarray
    """Of the change."""
    doubt: np.ndarray
    """The share of its variance that more answers would remove."""


def revise(basis: Basis, gross: np.ndarray, rows: np.ndarray, changes: np.ndarray, misses: np.ndarray) -> Revised:
    """The answers for `rows` are `changes` above the given values, and `misses` above the predictions.

    EM puts each down to a gross error or to an ordinary one, so that it teaches only about its own kind.
    """
    terms, spread, miss = basis.terms[rows], basis.spread[rows], basis.terms[:, 0]
    scale = np.hypot(basis.spread**0.5, miss / 2)  # only a part of a wide spread comes from errors
    by_miss, changed = basis.families < 2, _chance_changed(miss / basis.spread, gross, rows, changes)
    weights, revised = np.where(changes == 0, 1, 1 - gross[rows]), gross
    for _ in range(4 if len(rows) else 1):
        slopes, covariance, noise = _fit(terms / scale[rows, None], basis.families, changes / scale[rows], weights)
        variance = np.einsum("rt,rt->r", terms @ covariance, terms)
        left = 1 - (weights * variance / (noise * scale[rows] ** 2)).clip(max=0.99)  # leaves one out, in closed form
        own, own_variance = changes - (changes - terms @ slopes) / left, variance / left
        width = np.sqrt(noise * scale[rows] ** 2 + own_variance)
        if_gross = (changes != 0) * student((misses - own + terms @ (slopes * by_miss)) / spread) / spread
        if_ordinary = changed[rows] * student((changes - own) / width) / width + 1e-300
        revised = recalibrated(gross, rows, if_gross, if_ordinary)
        is_ordinary = 1 / (1 + revised[rows] / (1 - revised[rows]) * if_gross / if_ordinary) if len(rows) else 1
        # As for Student's t, whose scale understates the scatter: at full weight, chance would pass for a bias.
        weights = _ANSWER_WEIGHT * is_ordinary * 5 / (4 + ((changes - own) / width) ** 2)

    change = (basis.terms @ slopes.astype(np.float32)).astype(float)
    variance = np.einsum("rt,rt->r", basis.terms @ covariance.astype(np.float32), basis.terms).clip(0).astype(float)
    change[rows], variance[rows] = own, own_variance
    total = noise * scale**2 + variance
    return Revised(
        revised, changed, change, change - basis.terms[:, by_miss] @ slopes[by_miss], total**0.5, variance / total
    )


def _fit(
    terms: np.ndarray, families: np.ndarray, changes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """The slopes, their covariance, and the noise's variance.

    Each term's prior variance is learnt by MacKay's updates, and pulled towards that of its family.
    """
    gram, moments = terms.T @ (weights[:, None] * terms), terms.T @ (weights * changes)
    first = np.where(families == 0, 0.25, 0.1 / np.bincount(families)[families])
    variances, noise = first, _PRIOR_NOISE
    for _ in range(12):
        covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
        slopes, learnt = covariance @ moments / noise, 1 - np.diag(covariance) / variances
        squares, counts = (np.bincount(families, one)[families] for one in (slopes**2, learnt))
        variances = (slopes**2 + (squares + first / 2) / (counts + 0.5)) / (learnt + 1)
        unexplained = weights @ (changes - terms @ slopes) ** 2 + _PRIOR_ANSWERS * _PRIOR_NOISE
        noise = unexplained / (max(weights.sum() - learnt.sum(), 0) + _PRIOR_ANSWERS)
    return slopes, covariance, noise


def recalibrated(chances: np.ndarray, rows: np.ndarray, if_so: np.ndarray, if_not: np.ndarray) -> np.ndarray:
    """Shift and stretch the log-odds to fit the answers for `rows`, whose likelihoods are `if_so` and `if_not`."""
    if not len(rows):
        return chances
    odds = logit(chances.clip(1e-3, 1 - 1e-6))
    leeway = np.array([1.5, 0.3]) * len(rows) / (len(rows) + 20)  # or one surprising answer would flag most rows

    def moved(odds: np.ndarray, shift: np.ndarray) -> np.ndarray:
        return expit((odds * (1 + shift[1]) + shift[0]).clip(-20, 20))

    def loss(shift: np.ndarray) -> float:
        chance = moved(odds[rows], shift)
        return np.sum((shift / leeway) ** 2) / 2 - np.log(chance * if_so + (1 - chance) * if_not).sum()

    return moved(odds, optimize.minimize(loss, np.zeros(2), bounds=[(-20, 20), (-0.9, 2)], tol=1e-4).x)
