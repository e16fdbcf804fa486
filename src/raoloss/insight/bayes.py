"""Naive Bayes over the facets. Its evidence adds up, so one column or word can be read off, or left out, exactly."""

from typing import Any

import numpy as np
from scipy import sparse

from raoloss.audit.findings import Evidence
from raoloss.insight.columns import indicator
from raoloss.insight.facets import Facet

_NUMBER_BINS = 5


class Coding:
    """The given labels as few classes, in `codes`: numbers by their quantile, and tags by their set. −1 is no label."""

    def __init__(self, evidence: Evidence) -> None:
        given, self._edges = evidence.given[evidence.labelled], None
        if evidence.target.widget == "number":
            self._edges = np.unique(np.quantile(given, np.arange(1, _NUMBER_BINS) / _NUMBER_BINS))
        self._known = {key: code for code, key in enumerate(dict.fromkeys(self._keys(given)))}
        self.codes, self.size = self.of(evidence.given), len(self._known)
        self.codes[~evidence.labelled] = -1

    def of(self, values: np.ndarray) -> np.ndarray:
        return np.array([self._known.get(key, -1) for key in self._keys(values)], np.intp)

    def _keys(self, values: np.ndarray) -> list[Any]:
        return (values if self._edges is None else np.searchsorted(self._edges, values)).tolist()


class Tally:
    """How often each level of some facets comes with each of the `labels`. −1 is no label."""

    def __init__(self, facets: list[Facet], labels: np.ndarray, n_labels: int) -> None:
        rows, blocks = np.flatnonzero(labels >= 0), [facet.coarse for facet in facets]
        self._matrix, self._labels = sparse.hstack(blocks, "csr"), labels
        self._facets, self._starts = facets, np.cumsum([0, *(block.shape[1] for block in blocks)])
        self._counts = (self._matrix.T @ indicator(rows, labels[rows], len(labels), n_labels)).tocsr()
        self.shares = (np.bincount(labels[rows], minlength=n_labels) + 1) / (len(rows) + n_labels)
        self._prior_counts = n_labels * self.shares

    def source(self, level: int) -> tuple[Facet, int]:
        """The facet that has one of all the levels, and its place there."""
        index = np.searchsorted(self._starts, level, "right") - 1
        return self._facets[index], level - self._starts[index]

    def of_row(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """The row's levels, and their evidence for each label (levels, labels), without the row's own label."""
        levels = self._matrix.indices[self._matrix.indptr[row] : self._matrix.indptr[row + 1]]
        counts = self._counts[levels].toarray() - (np.arange(len(self.shares)) == self._labels[row])
        return levels, np.log1p(counts / self._prior_counts)

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """The sum of `of_row` for each of some labelled rows: (rows, labels)."""
        weights, without_one, own = self._counts.copy(), self._counts.copy(), (np.arange(len(rows)), self._labels[rows])
        weights.data = np.log1p(weights.data / self._prior_counts[weights.indices])
        without_one.data = np.log1p((without_one.data - 1) / self._prior_counts[weights.indices])
        evidence = (self._matrix[rows] @ weights).toarray()
        evidence[own] = (self._matrix[rows] @ without_one).toarray()[own]
        return evidence
