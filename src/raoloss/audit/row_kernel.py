"""How alike two rows are, for learning which kinds of row are wrong."""

from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from raoloss.audit.seeds import own_rng

Block: TypeAlias = np.ndarray | sparse.csr_matrix

# The prior variance of a class's log-odds: what all rows share, and what rows with one given label share besides.
_SHARED, _SAME_LABEL = 9.0, 4.0
_CONSTANT = 0.15  # how alike any two rows are
_TREES, _TREE_ROWS, _TREE_TARGETS = 30, 5_000, 10
_PRIOR_DIMENSIONS = 64


class RowKernel:
    """k(a, b) = (φ(a) · φ(b) + constant) · (shared + same label · [a and b were given one label]), where |φ| = 1.

    φ holds the cosine of the features and, for dense ones, the leaves of a forest grown on the model's `outline` of
    the rows. Without features it is the centred square root of that, as in the Fisher–Rao distance.
    """

    def __init__(
        self, labels: np.ndarray, outline: Block, dense: np.ndarray | None = None, wide: sparse.csr_matrix | None = None
    ) -> None:
        self._labels, self._outline, self._features = labels, outline, (dense, wide)

    @cached_property
    def _blocks(self) -> list[Block]:
        """Of φ. They wait for their first use, since most audits get no answer."""
        blocks = _embedding(sparse.csr_matrix(self._outline, dtype=np.float32), *self._features)
        total = sum(weight for _, weight in blocks)
        return [block * np.float32(np.sqrt(weight / total)) for block, weight in blocks]

    @cached_property
    def _by_label(self) -> list[tuple[int, np.ndarray, list[Block]]]:
        order = np.argsort(self._labels, kind="stable")
        runs = np.split(order, np.flatnonzero(np.diff(self._labels[order])) + 1)
        return [(self._labels[rows[0]], rows, [block[rows] for block in self._blocks]) for rows in runs]

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """k among `rows`."""
        parts = (block[rows] for block in self._blocks)
        products = sum(safe_sparse_dot(part, part.T, dense_output=True) for part in parts)
        same_label = self._labels[rows, None] == self._labels[rows]
        return (products + _CONSTANT) * np.where(same_label, np.float32(_SHARED + _SAME_LABEL), np.float32(_SHARED))

    def similarity(self, row: int) -> np.ndarray:
        """φ(row) · φ(other) for every row of the data."""
        own = (block[row] if isinstance(block, np.ndarray) else block[row].toarray()[0] for block in self._blocks)
        return np.sum([block @ vector for block, vector in zip(self._blocks, own, strict=True)], axis=0)

    def apply(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Σⱼ k(row, rowsⱼ) · weightsⱼ for every row of the data, in one pass: (all rows, columns of `weights`)."""
        parts = [block[rows] for block in self._blocks]
        shared = [_SHARED * (part.T @ weights) for part in parts]
        result = np.empty((len(self._labels), weights.shape[1]), np.float32)
        for label, members, blocks in self._by_label:
            same = np.flatnonzero(self._labels[rows] == label)
            total = _CONSTANT * (_SHARED * weights.sum(axis=0) + _SAME_LABEL * weights[same].sum(axis=0))
            for block, part, slopes in zip(blocks, parts, shared, strict=True):
                total = total + block @ (slopes + _SAME_LABEL * (part[same].T @ weights[same]) if len(same) else slopes)
            result[members] = total
        return result


def _embedding(
    prior: sparse.csr_matrix, dense: np.ndarray | None, wide: sparse.csr_matrix | None
) -> list[tuple[Block, float]]:
    """The blocks of φ, each with its weight."""
    blocks: list[tuple[Block, float]] = []
    if dense is not None and dense.shape[1]:
        blocks += [(normalize(dense - dense.mean(axis=0), copy=False), 0.5), (_leaves(dense, prior), 0.5)]
    if wide is not None and wide.shape[1]:
        blocks.append((normalize(wide), 1.0))
    if not blocks:
        roots = prior.sqrt() @ _directions(prior.shape[1], _PRIOR_DIMENSIONS)
        blocks = [(roots - roots.mean(axis=0), 1.0)]  # not scaled up: rows that all score alike differ in nothing
    return blocks


def _leaves(dense: np.ndarray, prior: sparse.csr_matrix) -> sparse.csr_matrix:
    """Unit rows, whose product is the share of trees in which two rows reach one leaf."""
    rows = own_rng().permutation(len(dense))[:_TREE_ROWS]
    forest = ExtraTreesRegressor(
        _TREES,
        min_samples_leaf=max(5, len(rows) // 100),
        max_features=min(max(1, dense.shape[1] // 2), 40),
        random_state=0,
    )
    leaves = forest.fit(dense[rows], prior[rows] @ _directions(prior.shape[1], _TREE_TARGETS)).apply(dense)
    width = leaves.max() + 1
    return sparse_rows(np.full(leaves.shape, _TREES**-0.5), leaves + width * np.arange(_TREES), width * _TREES)


def _directions(n_classes: int, most: int) -> np.ndarray:
    """A random projection that keeps lengths on average, so that many classes cost as few do."""
    basis = np.linalg.qr(own_rng().standard_normal((n_classes, most)))[0]
    return (basis * np.sqrt(n_classes / basis.shape[1])).astype(np.float32)


def sparse_rows(values: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_matrix:
    starts = np.arange(0, values.size + 1, values.shape[1])
    return sparse.csr_matrix((values.astype(np.float32).ravel(), columns.flatten(), starts), shape=(len(values), width))
