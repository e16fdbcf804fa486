"""What a fitted model is made of: plain arrays that turn features into log-probabilities (rows, classes)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from raoloss.features.matrices import Features

_CELLS_PER_CHUNK = 2**17  # so that a chunk's temporaries stay in the processor's cache
_LEVELS_PER_PASS = 4


class Predictor(Protocol):
    def log_proba(self, features: Features) -> np.ndarray:
        """(rows, classes). A row's answer does not depend on the rows that come with it."""


@dataclass(frozen=True)
class Networks:
    """The mean logits of a stack's members, which read the dense features or, if `wide`, all of them."""

    wide: bool
    table: np.ndarray  # the first layer: (inputs, members, units)
    weights: list[np.ndarray]  # each later layer: (members, units, units below)
    biases: list[np.ndarray]  # every layer: (members, units, 1)

    @classmethod
    def linear(cls, slopes: np.ndarray, bias: np.ndarray, wide: bool) -> "Networks":
        """From (inputs, classes) and (classes,)."""
        return cls(wide, slopes[:, None], [], [bias[None, :, None]])

    @classmethod
    def mean_of_linear(cls, models: list["Networks"]) -> "Networks":
        table, bias = np.mean([one.table for one in models], 0), np.mean([one.biases[0] for one in models], 0)
        return cls(models[0].wide, table, [], [bias])

    def log_proba(self, features: Features) -> np.ndarray:
        return log_softmax(self.logits(features))

    def logits(self, features: Features) -> np.ndarray:
        inputs = features.matrix() if self.wide else features.dense[:, self._columns]
        table, *weights = self._layers
        members, n_classes, _ = self.biases[-1].shape
        logits = np.zeros((len(features), n_classes))
        for rows in _chunks(len(features), max(bias.shape[1] for bias in self.biases)):
            chunk = inputs[rows].astype(np.float64)
            for member in range(members):
                layer = chunk @ table[member]
                layer += self.biases[0][member].T
                for weight, bias in zip(weights, self.biases[1:], strict=True):
                    layer = np.maximum(layer, 0, out=layer) @ weight[member]
                    layer += bias[member].T
                logits[rows] += layer
        return logits / members

    @cached_property
    def _columns(self) -> np.ndarray | slice:
        """The inputs that have any weight. Networks on a table's few useful columns ignore most."""
        is_read = self.table.any(axis=(1, 2))
        return slice(None) if self.wide or is_read.all() else np.flatnonzero(is_read)

    @cached_property
    def _layers(self) -> list[np.ndarray]:
        """(members, inputs, units) each, in float64, whose rounding is too fine to show how the rows were batched."""
        layers = [self.table[self._columns].swapaxes(0, 1), *(weight.swapaxes(1, 2) for weight in self.weights)]
        return [layer.astype(np.float64, order="C") for layer in layers]


@dataclass(frozen=True)
class BoostedTrees:
    """The summed logits of trees with a few leaves each, stored as a list of splits.

    Rows start in leaf 0. Split j moves those of leaf `parent` whose `column` exceeds `threshold` to leaf j + 1.
    """

    parent: np.ndarray  # (trees, splits), uint8
    column: np.ndarray  # (trees, splits)
    threshold: np.ndarray  # (trees, splits)
    leaves: np.ndarray  # (trees, splits + 1, classes − 1); the first class's logit is 0

    @classmethod
    def mean(cls, models: Sequence["BoostedTrees"]) -> "BoostedTrees":
        parent, column, threshold, leaves = (
            np.vstack([getattr(one, part.name) for one in models]) for part in fields(cls)
        )
        return cls(parent, column, threshold, leaves / np.float32(len(models)))

    def log_proba(self, features: Features) -> np.ndarray:
        return log_softmax(np.pad(self.logits(features), [(0, 0), (1, 0)]))

    def logits(self, features: Features) -> np.ndarray:
        """The sum of the leaves that each row reaches."""
        n_trees, n_leaves, width = self.leaves.shape
        first_leaves = np.arange(n_trees, dtype=np.int32) * n_leaves
        logits = np.zeros((len(features), width))
        for rows in _chunks(len(features), n_trees // 2):
            reached = np.add(self._leaves_reached(features.dense[rows]).T, first_leaves, order="C")
            starts = np.arange(0, reached.size + 1, n_trees, dtype=np.int32)
            ones = np.ones(reached.size, np.float32)
            chosen = sparse.csr_matrix((ones, reached.ravel(), starts), (len(reached), n_trees * n_leaves))
            logits[rows] = chosen @ self.leaves.reshape(-1, width)
        return logits

    def _leaves_reached(self, rows: np.ndarray) -> np.ndarray:
        """(trees, rows). Trying every split on every row, a byte each, is several times as fast as a walk down."""
        columns, thresholds, questions = self._questions
        answers = rows.T.copy()[columns] > thresholds
        leaf = np.zeros((len(self.leaves), len(rows)), np.uint8)
        for split, asked in enumerate(questions):
            moves = answers[asked]
            moves &= leaf == self.parent[:, split, None]
            np.maximum(leaf, moves.view(np.uint8) * np.uint8(split + 1), out=leaf)
        return leaf

    @cached_property
    def _questions(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The distinct questions' columns and thresholds, and which of them each split asks: (splits, trees)."""
        columns, thresholds = self.column.T.ravel(), self.threshold.T.ravel()
        keys = columns.astype(np.int64) << 32 | thresholds.view(np.uint32)
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return columns[first], thresholds[first, None], which.reshape(-1, len(self.column))


@dataclass(frozen=True)
class Trees:
    """The votes of decision trees on the dense features. A leaf is its own child, and its `column` is its class."""

    n_classes: int
    roots: np.ndarray
    children: np.ndarray  # (nodes, 2)
    column: np.ndarray
    threshold: np.ndarray
    floor: float
    """Added to each class's share of the votes."""

    @classmethod
    def joined(cls, forests: list["Trees"]) -> "Trees":
        starts = np.cumsum([0, *(len(one.column) for one in forests[:-1])], dtype=np.int32)
        return replace(
            forests[0],
            roots=np.concatenate([one.roots + start for one, start in zip(forests, starts, strict=True)]),
            children=np.concatenate([one.children + start for one, start in zip(forests, starts, strict=True)]),
            column=np.concatenate([one.column for one in forests]),
            threshold=np.concatenate([one.threshold for one in forests]),
        )

    def log_proba(self, features: Features) -> np.ndarray:
        votes = [self._votes(features.dense[rows]) for rows in _chunks(len(features), 4 * len(self.roots))]
        return log_softmax(np.log(np.concatenate(votes) / len(self.roots) + self.floor))

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        """Walk every tree for every row at once. Those that have reached a leaf drop out every few levels."""
        column, children, is_leaf = self._walk
        cells, width, votes = rows.ravel(), rows.shape[1], []
        start, node = np.tile(np.arange(len(rows)) * width, len(self.roots)), np.repeat(self.roots, len(rows))
        while len(node):
            for _ in range(_LEVELS_PER_PASS):
                right = cells.take(column.take(node) + start) > self.threshold.take(node)
                node = children.take(2 * node + right)
            arrived = is_leaf.take(node)
            done, moving = np.flatnonzero(arrived), np.flatnonzero(~arrived)
            votes.append(start.take(done) // width * self.n_classes + self.column.take(node.take(done)))
            start, node = start.take(moving), node.take(moving)
        return np.bincount(np.concatenate(votes), minlength=len(rows) * self.n_classes).reshape(len(rows), -1)

    @cached_property
    def _walk(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        is_leaf = self.children[:, 0] == np.arange(len(self.children))
        return np.where(is_leaf, 0, self.column).astype(np.intp), self.children.ravel().astype(np.intp), is_leaf


@dataclass(frozen=True)
class Pool:
    """A weighted sum of log-probabilities, plus a bias for each class."""

    parts: list[Predictor]
    weights: np.ndarray
    bias: np.ndarray

    def log_proba(self, features: Features) -> np.ndarray:
        return pooled([part.log_proba(features) for part in self.parts], self.weights, self.bias)


def pooled(scores: list[np.ndarray], weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    return log_softmax(sum(weight * part for weight, part in zip(weights.tolist(), scores, strict=True)) + bias)


@dataclass(frozen=True)
class Remapped:
    """Another predictor's probabilities, passed through a matrix whose rows sum to 1."""

    part: Predictor
    matrix: np.ndarray

    def log_proba(self, features: Features) -> np.ndarray:
        return np.log(np.exp(self.part.log_proba(features)) @ self.matrix)


@dataclass(frozen=True)
class Denoised:
    """A predictor of the given labels, read as evidence of the true class."""

    part: Predictor
    vote_weights: np.ndarray  # [true, given]
    own_weight: float = 0.0
    """Of the part's log-probabilities as they are."""

    def log_proba(self, features: Features) -> np.ndarray:
        return self.read(self.part.log_proba(features))

    def read(self, log_proba: np.ndarray) -> np.ndarray:
        return log_softmax(np.exp(log_proba) @ self.vote_weights.T + self.own_weight * log_proba)


@dataclass(frozen=True)
class Tagger:
    """A logistic regression for each tag on several learners' logits. Those of the parts lie side by side, in order."""

    parts: list[Networks | BoostedTrees]
    weights: np.ndarray  # (learners, tags)
    bias: np.ndarray

    def predict(self, features: Features) -> np.ndarray:
        """Each tag's probability: (rows, tags)."""
        logits = np.hstack([part.logits(features) for part in self.parts]).reshape(-1, *self.weights.shape)
        return 1 / (1 + np.exp(-((logits * self.weights).sum(axis=1) + self.bias).clip(-30, 30)))


def log_softmax(logits: np.ndarray) -> np.ndarray:
    """Along each row. Importing SciPy's would add a fifth to the time that `raoloss predict` takes to start."""
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def _chunks(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = max(64, _CELLS_PER_CHUNK // max(1, cells_per_row))
    return (slice(start, start + step) for start in range(0, n_rows, step))
