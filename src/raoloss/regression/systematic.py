"""What answers teach about ordinary errors: a Bayesian linear model of the answer minus the given value."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.decomposition import TruncatedSVD

_MOST_COLUMNS, _MOST_ROWS = 32, 10_000
_PRIOR_NOISE, _PRIOR_ANSWERS = 0.5, 2  # in spreads; and as how many answers the priors count


def few_columns(dense: np.ndarray | None, wide: sparse.csr_matrix | None, n_rows: int) -> np.ndarray:
    """The features with unit variance on average. Too many give way to their principal components."""
    columns = [np.zeros((n_rows, 0), np.float32)]
    for block in (dense, wide):
        if block is not None and block.shape[1] > _MOST_COLUMNS:
            sample = block[:: 1 + n_rows // _MOST_ROWS]
            with np.errstate(invalid="ignore", divide="ignore"):  # constant columns have no shares of the variance
                block = TruncatedSVD(_MOST_COLUMNS // 2, n_iter=2, random_state=0).fit(sample).transform(block)
        if block is not None and block.shape[1]:
            block = block.toarray() if sparse.issparse(block) else block
            columns.append((block - block.mean(axis=0)) / (block.var(axis=0).mean() ** 0.5 or 1))
    return np.hstack(columns)


def basis(miss: np.ndarray, level: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The terms (rows, terms), of which the first is the miss, and the number of each term's family."""
    bends = np.maximum(level[:, None] - np.array([-1, 0, 1, 2]), 0)
    families = [miss[:, None], np.ones((len(miss), 1)), level[:, None], bends, columns, columns * level[:, None]]
    return np.hstack(families, dtype=np.float32), np.repeat(range(len(families)), [one.shape[1] for one in families])


@dataclass(frozen=True)
class Corrections:
    slopes: np.ndarray
    covariance: np.ndarray
    noise: float
    """What the terms leave unexplained, in spreads."""

    @classmethod
    def fit(
        cls, terms: np.ndarray, families: np.ndarray, changes: np.ndarray, spread: np.ndarray, weights: np.ndarray
    ) -> "Corrections":
        """Each term's prior variance is learnt, by MacKay's updates, and pulled towards that of its family."""
        terms, changes, sizes = terms / spread[:, None], changes / spread, np.bincount(families)[families]
        gram, moments = terms.T @ (weights[:, None] * terms), terms.T @ (weights * changes)
        first = np.where(families == 0, 0.25, 0.1 / sizes)
        variances, noise = first, _PRIOR_NOISE**2
        for _ in range(12):
            covariance = np.linalg.inv(gram / noise + np.diag(1 / variances))
            slopes, learnt = covariance @ moments / noise, 1 - np.diag(covariance) / variances
            squares, counts = (np.bincount(families, one)[families] for one in (slopes**2, learnt))
            shared = (squares + 0.5 * first) / (counts + 0.5)
            variances = (slopes**2 + shared) / (learnt + 1)
            unexplained = weights @ (changes - terms @ slopes) ** 2 + _PRIOR_ANSWERS * _PRIOR_NOISE**2
            noise = unexplained / (max(weights.sum() - learnt.sum(), 0) + _PRIOR_ANSWERS)
        return cls(slopes, covariance, noise**0.5)

    def predict(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's expected change, and that expectation's variance."""
        variance = np.einsum("rt,rt->r", terms @ self.covariance.astype(np.float32), terms)
        return (terms @ self.slopes.astype(np.float32)).astype(float), variance.clip(0).astype(float)
